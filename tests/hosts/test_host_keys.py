"""Host keys are treated as ssh would treat them."""

import os
import pty
import re
import select
import subprocess

import pytest

from installed import BIN, WORK, command


@pytest.fixture
def home(lab):
    """A user whose ssh knows a host as ws1, and has not seen its key."""
    box, home = lab.bare(), lab.folder / "home"
    (home / ".ssh").mkdir(parents=True)
    login = f"Port {box.sandbox.port}\nUser lab\nIdentityFile {box.sandbox.folder}/key\n"
    (home / ".ssh/config").write_text(f"Host ws1\nHostName 127.0.0.1\n{login}")
    (home / "hosts.py").write_text("hosts = ['ws1']\n")
    (home / "key").write_text((box.sandbox.folder / "host_key.pub").read_text())
    (home / "port").write_text(str(box.sandbox.port))
    return home


def connects(home, *settings):
    """Whether dlbox's command and pyinfra's, in a folder of `dlbox init`, reach the host. They must agree."""
    config = home / ".ssh/config"
    before, options = config.read_text(), {"env": os.environ | {"HOME": str(home)}}
    config.write_text(before + "\n".join(settings))
    runs = [
        command("pyinfra", "-y", home / "hosts.py", "exec", "--", "true", **options),
        command("dlbox", "history", home / "hosts.py", **options),
    ]
    config.write_text(before)
    assert runs[0].status == runs[1].status, runs
    assert all(run.status == 0 or "host key" in run.log + run.stdout for run in runs), runs
    return runs[0].status == 0


def test_an_unknown_key_is_refused_unless_the_users_settings_accept_it(home):
    known = home / ".ssh/known_hosts"
    assert not connects(home) and not connects(home, "StrictHostKeyChecking yes") and not known.exists()
    assert connects(home, "StrictHostKeyChecking no", "UserKnownHostsFile /dev/null") and not known.exists()
    assert connects(home, "StrictHostKeyChecking accept-new", "HashKnownHosts yes")
    assert known.read_text().startswith("|1|") and connects(home, "StrictHostKeyChecking yes")


def test_aliases_patterns_and_revocations_count(home):
    known, key = home / ".ssh/known_hosts", (home / "key").read_text()
    known.write_text(f"*.lab {key}")
    assert connects(home, "HostKeyAlias ws1.lab") and not connects(home)
    known.write_text(f"[127.0.0.1]:{(home / 'port').read_text()} {key}@revoked * {key}")
    assert not connects(home)


def test_on_a_terminal_the_user_is_asked_and_without_one_is_told_the_command(home):
    environment = os.environ | {"HOME": str(home)}
    said = command("dlbox", "history", home / "hosts.py", env=environment).stdout
    assert re.search(r"SHA256:\S+, is not known, or ssh rejects it. To check and record it, run: ssh .* ws1 true", said)

    ours, theirs = pty.openpty()
    program = ["setsid", "--ctty", "--wait", BIN / "dlbox", "history", home / "hosts.py"]
    with subprocess.Popen(program, cwd=WORK, env=environment, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        shown = b""
        while b"continue connecting" not in shown:
            assert select.select([ours], [], [], 240)[0], shown
            shown += os.read(ours, 1000)
        os.write(ours, b"yes\n")
    assert process.returncode == 0 and connects(home)

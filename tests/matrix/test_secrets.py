"""A distinct secret is planted wherever one can be given, and then looked for wherever others can read."""

import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from box import PASSWORD
from installed import command
from standins import build, docker, packages

pytestmark = pytest.mark.matrix

# Loaded into every program, it notes the command line. Looking at the list of processes would miss the brief ones.
NOTE_COMMANDS = r"""
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void note(int count, char **words) {
    int log = open("/var/commands/log", O_WRONLY | O_APPEND);
    for (int n = 0; n < count; n++) write(log, words[n], strlen(words[n])), write(log, "\n", 1);
    close(log);
}
"""
READABLE_FILES = """
cd /; setpriv --reuid nobody --regid nogroup --clear-groups grep -rlas -e SECRET-[a-z] --exclude-dir=commands \\
    /etc /home /opt /root /run /tmp /usr/local /var || true
"""
PLAYBOOK = """
from pyinfra.operations import server

from dlbox.deploys import dl_box
from dlbox.project import Project

server.user(user="ada", _sudo=True)
dl_box()
demo = Project("demo")
demo.clone({git!r}.replace("//", "//SECRET-git-token@"))
demo.clone({git!r}.replace("//", "//ada:SECRET-git-password@"), "second")
demo.download({data!r} + "?signature=SECRET-query", "a", {digest!r})
demo.download({data!r}.replace("//", "//SECRET-download-token@"), "b", {digest!r})
demo.venv("3.13")
demo.pip("helper @ " + {wheel!r}.replace("//", "//ada:SECRET-wheel@"))
demo.secrets("HUGGINGFACE_TOKEN")
demo.activation({{"WANDB_API_KEY": "SECRET-variable"}})
demo.build("it", "API_TOKEN=SECRET-build true")
"""
JOB = "--api-key SECRET-a --password=SECRET-b HF_TOKEN=SECRET-c https://SECRET-d@x/y https://x/y?sig=SECRET-e"


def with_login(url, name):
    return url.replace("//", f"//ada:SECRET-{name}@")


def test_no_secret_is_more_readable_than_its_source(lab, monkeypatch):
    box, url = lab.builder(torch=True, cuda="13.2"), lab.mirror.url
    box.data |= {f"dlbox_{name}": value for name, value in docker.serve(lab.mirror).items()}
    box.data |= {key: with_login(value, key) for key, value in box.data.items() if str(value).startswith("http")}
    box.data |= {
        "dlbox_proxy": with_login(url, "proxy"),
        "dlbox_torch_mirror": f"{url}/torch".replace("//", "//SECRET-torch-token@"),
        "dlbox_bazel_flags": ["--remote_header=Authorization=Bearer SECRET-bazel-flag"],
        "dlbox_download_via": "host",
        "_env": {"UV_PUBLISH_TOKEN": "SECRET-env"},
    }
    lab.mirror.index("files", [build.wheel("helper", "1", {"helper.py": ""})])
    lab.mirror.put("files/data", b"")
    lab.mirror.index("torch/cu130", [packages.framework_wheel("torch", "2.14.1+cu130")])
    places = {"git": lab.git_repository("demo", {"README": ""}, "v1"), "data": f"{url}/files/data"}
    places["wheel"] = f"{url}/files/helper/helper-1-py3-none-any.whl"
    places["digest"] = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    (playbook := lab.folder / "site.py").write_text(PLAYBOOK.format(**places))
    monkeypatch.setenv("HUGGINGFACE_TOKEN", "SECRET-environment")
    box.write("/usr/lib/note.so", build.shared_object(NOTE_COMMANDS))
    box.sh(
        "chmod 755 /home/lab; install -Dm 622 /dev/null /var/commands/log; echo /usr/lib/note.so >/etc/ld.so.preload"
    )

    inventory = lab.inventory(box)
    runs = [command("pyinfra", *flags, inventory, playbook).ok() for flags in (["--dry", "--diff"], ["-y", "-vvv"])]
    commands = box.sh("rm /etc/ld.so.preload; cat /var/commands/log")
    assert "apt-get" in commands and re.findall(rf".*(?:SECRET|{re.escape(PASSWORD[:13])}).*", commands) == []
    assert box.sh(READABLE_FILES) == ""

    box.boot("595.58.03", "open")
    box.sh(f"setsid python3 -c 'import time; time.sleep(900)' {JOB} </dev/nvidia0 >/dev/null 2>&1 &")
    looking = ("status", "doctor", "report", "history", "plan", "freeze", "undo --dry", "prune --dry", "update --dry")
    runs += [command("dlbox", *words.split(), inventory, "--json") for words in looking]
    runs.append(command("dlbox", "report", inventory, "-o", lab.folder / "XDG_DATA_HOME/fleet.html"))
    assert "time.sleep" in runs[2].stdout
    assert re.findall(r".*SECRET-.*", "".join(run.log + run.stdout for run in runs)) == []
    assert readable_with_secret(lab.folder / "XDG_DATA_HOME", lab.folder / "XDG_CACHE_HOME") == []


def readable_with_secret(*folders):
    files = (Path(root, name) for folder in folders for root, _, names in os.walk(folder) for name in names)
    return [path for path in files if path.stat().st_mode & stat.S_IROTH and b"SECRET" in path.read_bytes()]


def test_a_converted_inventory_is_as_private_as_its_secrets(lab):
    (source := lab.folder / "hosts.ini").write_text(
        "ws1 dlbox_pip_index=https://SECRET-a@mirror/simple\n[all:vars]\ndlbox_proxy=http://ada:SECRET-b@proxy:3128\n"
    )
    source.chmod(0o600)
    command("dlbox", "init", lab.folder / "new", "--from", source).ok()
    assert subprocess.run(["grep", "-rq", "SECRET-b", lab.folder / "new"]).returncode == 0
    assert readable_with_secret(lab.folder / "new") == []

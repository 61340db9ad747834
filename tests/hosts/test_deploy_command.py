"""`dlbox deploy`, in a lab's folder and on a terminal."""

import io
import os
import re
import shlex
import subprocess

import pytest

from box import PASSWORD
from installed import BIN, command
from keyboard import converse, without_codes
from workstation import has_driver


@pytest.fixture
def folder(lab):
    command("dlbox", "init", lab.folder / "lab").ok()
    return lab.folder / "lab"


def describe(folder, *boxes, without=()):
    hosts = [(box.name, {key: one for key, one in box.data.items() if key not in without}) for box in boxes]
    (folder / "inventory.py").write_text(f"desks = {hosts!r}\n")


def typed(folder, line, answers=(), passwords=(), **options):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "TERM": "xterm"}
    return converse(["sh", "-c", line], answers, passwords, cwd=folder, env=environment, **options)


def test_it_asks_once_for_the_password_and_once_for_consent(lab, folder):
    first = lab.host("ubuntu")
    second, before = lab.clone(first), first.disk()
    describe(folder, first, second, without=["_sudo_password"])
    declined = typed(folder, "dlbox deploy --torch", ["n"], ["mistyped", PASSWORD]).ends_with(0)
    assert f"{first.name}, {second.name}:\n" in declined.said and "sudo did not take that" in declined.said
    assert first.disk() == before and PASSWORD not in declined.said

    run = typed(folder, "dlbox deploy --torch", ["y"], [PASSWORD]).ends_with(0)
    assert len(run.asked) == 2 and run.said.count("  would install driver") == 1 and "will install" not in run.said
    assert re.search(r"In short, it would install driver 580.*; install PyTorch .*\nGo on", run.said)
    assert "holds for this run alone" in run.said and "Next: dlbox status\n" in run.said
    for box in (first, second):
        has_driver(box, "580.142")
        assert box.sh("ls /usr/local/bin | grep -e -python") == "torch-python"
    before = first.disk()
    again = typed(folder, "dlbox deploy --torch", [], [PASSWORD]).ends_with(0)
    assert again.said.count(": not changed") == 2 and first.disk() == before


def test_with_no_terminal_it_changes_nothing_unless_it_has_yes(lab, folder):
    box = lab.provisioned()
    describe(folder, box)
    assert ": not changed" in command("dlbox", "deploy", cwd=folder).ok().stdout
    box.sh("echo mine >/etc/ld.so.conf.d/cuda.conf")
    before = box.disk()
    refused = command("dlbox", "deploy", cwd=folder)
    assert refused.status == 2 and "pass -y" in refused.log
    assert "| +/usr/local/cuda/lib64" in command("dlbox", "deploy", "--dry", "--diff", "-y", cwd=folder).ok().stdout
    assert box.disk() == before
    answer = command("dlbox", "deploy", "-y", "--json", cwd=folder).ok().json["hosts"][box.name]
    assert "write /etc/ld.so.conf.d/cuda.conf" in answer["changes"] and answer["run"] and not answer["error"]


def test_each_host_ends_in_its_own_way_and_the_printed_fixes_can_be_pasted(lab, folder):
    drifted, busy = lab.provisioned(), lab.provisioned()
    drifted.sh("rm /etc/profile.d/dlbox-cuda.sh")
    busy.start_job()
    busy.data["dlbox_cuda"] = "12.8"
    inventory = folder.parent / "my hosts.py"
    inventory.write_text(f"desks = {[(one.name, one.data) for one in (drifted, busy)]!r}\n")
    said = command("dlbox", "doctor", inventory, cwd=folder.parent).stdout
    fix = re.search(r"Run `(dlbox deploy [^`\n]*)`", said)[1]
    assert shlex.split(fix)[2:] == [str(inventory), "--limit", drifted.name]
    typed(folder.parent, fix, ["y"]).ends_with(0)
    assert drifted.sh("ls /etc/profile.d/dlbox-cuda.sh")

    run = command("dlbox", "deploy", inventory, "-y", cwd=folder.parent).waits()
    assert f"{drifted.name}: not changed" in run.stdout and f"{busy.name}: deferred." in run.stdout
    with inventory.open("a") as file:
        file.write("off = [('gone', {'ssh_hostname': '127.0.0.1', 'ssh_port': 9})]\n")
    run = command("dlbox", "deploy", inventory, "-y", cwd=folder.parent)
    assert run.status == 1 and "gone: refused. Unreachable" in run.stdout and "not changed" in run.stdout


def test_site_py_adds_a_person_and_removes_one(lab, folder):
    box = lab.provisioned()
    describe(folder, box)
    site, key = (folder / "site.py").read_text(), (box.sandbox.folder / "key.pub").read_text().strip()

    def deploy(people="", departed=""):
        edited = site.replace("people = {\n", f"people = {{{people}\n").replace(
            "departed = [\n", f"departed = [{departed}\n"
        )
        (folder / "site.py").write_text(edited)
        return command("dlbox", "deploy", "site.py", "-y", cwd=folder / "deploys").ok()

    def can_log_in():
        return subprocess.run(["ssh", "-l", "ada", *box.sandbox.ssh_command()[1:], "true"]).returncode == 0

    ada = f"'ada': [{key!r}]"
    assert re.search("Also ran .*Add ada", deploy(ada).stdout)
    box.sh("usermod -p '*' ada; su ada -c 'echo thesis >~/notes'")
    assert can_log_in() and ": not changed" in deploy(ada).stdout
    assert "ada can still log in" in deploy().log and can_log_in()
    box.start_as("ada", "sleep 900")
    assert "Close the account of ada" in deploy(departed="'ada', 'nobody-here'").stdout and not can_log_in()
    assert box.sh("cat /home/ada/notes; pgrep -cu ada sleep") == "thesis\n1" and "still log in" not in deploy().log
    deploy(ada)
    assert can_log_in()


def test_a_playbooks_own_operation_is_previewed_and_its_failure_is_shown(lab, folder):
    box = lab.provisioned()
    describe(folder, box)
    text = "from pyinfra.operations import server\n"
    text += "server.shell(name='Greet', commands='touch hi; echo no good >&2; false')\n"
    (folder / "own.py").write_text(text)
    assert "would run Greet" in command("dlbox", "deploy", "own.py", "--dry", cwd=folder).ok().stdout
    assert box.sh("ls /home/lab") == ""
    run = command("dlbox", "deploy", "inventory.py", "own.py", "-y", cwd=folder)
    assert (
        run.status == 1 and "no good" in run.log and "failed: Greet." in run.stdout and box.sh("ls /home/lab") == "hi"
    )
    (folder / "own.py").write_text(text + "oops()")
    run = command("dlbox", "deploy", "own.py", "-y", cwd=folder)
    assert run.status == 1 and "name 'oops' is not defined" in run.stdout

    (folder / "note").write_text("new words\n")
    (folder / "own.py").write_text("from pyinfra.operations import files\nfiles.put('note', 'hi', name='Put it')\n")
    assert "new words" in command("dlbox", "deploy", "own.py", "--dry", "--diff", cwd=folder).ok().log
    answer = command("dlbox", "deploy", "own.py", "-y", "--json", cwd=folder).ok().json["hosts"][box.name]
    assert answer["changes"] == ["Put it"]


@pytest.mark.parametrize(
    ("line", "columns"), [("dlbox deploy -y", 80), ("pyinfra -y inventory.py deploys/dl_box.py", 160)]
)
def test_a_terminal_shows_bytes_and_the_time_left(lab, folder, line, columns):
    box, package = lab.provisioned(), "dataset"
    box.mount_small("/var/cache/dlbox/apt", "100m")  # otherwise the hosts share their downloads
    box.data["dlbox_packages"] = [package]
    lab.mirror.offer_slowly(box, package, megabytes=8, seconds=180)
    describe(folder, box)
    shown = rf"{box.name} install {package}: downloading[^:]*? ([\d.]+ [kM]B) of 8.0 MB, \d+ (?:s|min\w*) left"

    class Screen(io.StringIO):
        """The download stays slow until two amounts have been shown, however busy this machine is."""

        def has_moved(self):
            return len(set(re.findall(shown, without_codes(self.getvalue())))) > 1

        def flush(self):
            if self.has_moved():
                lab.mirror.bytes_a_second.clear()

    run = typed(folder, line, size=(40, columns), copy_to=(screen := Screen())).ends_with(0)
    assert screen.has_moved() and box.packages()[package], run.said
    assert run.raw.rfind("\x1b[?25h") > run.raw.rfind("\x1b[?25l"), "the cursor is left hidden"


def test_a_refused_host_is_an_error_even_if_the_rest_is_declined(lab, folder):
    willing, refused = lab.host("ubuntu"), lab.host("ubuntu", cuda="13")
    describe(folder, willing, refused)
    assert f"{refused.name}:\n  refused." in typed(folder, "dlbox deploy", ["n"]).ends_with(1).said


def test_to_decline_one_framework_leaves_the_others_as_they_are(lab):
    box = lab.provisioned()
    box.sh("rm /usr/local/bin/tensorflow-python")
    for word in ("no", "False"):
        assert "tensorflow-python" in lab.dlbox("deploy", box, "--dry", "--jax", word).ok().stdout


def test_a_wrong_password_is_tried_only_once(lab):
    box = lab.provisioned()
    box.data["_sudo_password"] = "mistyped"
    box.write("/usr/local/bin/count-tries", "#!/bin/sh\ngrep -qa . && echo >>/run/tries; exit 0\n", "755")
    box.sh("sed -i '1a auth optional pam_exec.so expose_authtok seteuid /usr/local/bin/count-tries' /etc/pam.d/sudo")
    assert lab.dlbox("deploy", box, "-y").status == 1
    assert box.sh("wc -l </run/tries") == "1"


def test_the_preview_chooses_the_builder_among_all_hosts(lab, folder):
    cramped = lab.builder(build_disk_gb=99999)
    roomy = lab.clone(cramped)
    roomy.data["dlbox_build_disk_gb"] = 1
    describe(folder, cramped, roomy)
    hosts = command("dlbox", "deploy", "--dry", "--json", cwd=folder).ok().json["hosts"]
    assert any(change.startswith(f"wait for {roomy.name}") for change in hosts[cramped.name]["changes"]), hosts

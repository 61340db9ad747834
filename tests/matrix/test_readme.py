"""Every command of the README, as a new user would type it, with dlbox installed from a git URL by the real pipx."""

import os
import re
import shlex
import subprocess

import click
import pytest

from box import PASSWORD, wait_for
from installed import REPOSITORY, install_into
from keyboard import converse
from shared import ROOT, TODAY
from workstation import cuda_works, has_driver

pytestmark = pytest.mark.matrix
SHOWN = [line.partition("#")[0].strip() for line in re.findall(r"(?m)^    (\S.*)", (ROOT / "README.md").read_text())]
INSTALL, LOCAL, INIT, ENTER, DEPLOY, DEMO, *MAKES = SHOWN


def mirrors(box):
    """The settings that lead a host to the stand-ins, in place of the vendors' sites."""
    return "".join(f"{key} = {value!r}\n" for key, value in box.data.items() if key.startswith("dlbox_"))


def test_one_machine_has_pytorch_after_two_commands(lab):
    box = lab.clone(lab.host("ubuntu"), layers=[lab.layer("pipx", ("pipx", "git"))])
    box.fake_reboots()
    box.write("/home/lab/group_data/all.py", mirrors(box))
    subprocess.run(["git", "-C", REPOSITORY, "bundle", "create", "-q", lab.folder / "bundle", "HEAD"], check=True)
    box.write("/tmp/bundle", (lab.folder / "bundle").read_bytes())
    # Its cards pass for real until the reboot, or dlbox would not trouble anyone for one.
    (simulated := box.sandbox.folder / "sys/simulated").unlink()

    def typed(line, answers=(), passwords=()):
        at_its_keyboard = f"unset SSH_CONNECTION; export DLBOX_TODAY={TODAY}; . ~/.profile; {line}"
        return converse(["ssh", "-tq", *box.sandbox.ssh_command()[1:], at_its_keyboard], answers, passwords)

    typed("git clone -q /tmp/bundle /tmp/dlbox").ends_with(0)
    typed(INSTALL.replace("URL", "file://localhost/tmp/dlbox")).ends_with(0)
    # Somebody else's terminal is in the way of a reboot, and the user's own is not.
    box.log_in("lab")
    box.log_in("kim")
    first = typed(LOCAL, ["y"], [PASSWORD]).ends_with(3)
    assert "kim's terminal" in first.said and "lab's terminal" not in first.said and not box.reboots
    assert box.sh("ls /usr/local/bin | grep -e -python") == "torch-python"
    has_driver(box, "580.142")

    box.sh("pkill -9 -u kim")
    declined = typed(LOCAL, ["n"], [PASSWORD]).ends_with(3)
    assert declined.said.endswith(f"To reboot and finish: {LOCAL} --reboot\n") and not box.reboots
    agreed = typed(LOCAL, ["y"], [PASSWORD]).ends_with(3)
    assert "Reboot this machine now?" in agreed.asked[1] and f"run: {LOCAL}\n" in agreed.said
    wait_for(lambda: box.reboots, 30)

    simulated.touch()
    typed(LOCAL, ["y"], [PASSWORD]).ends_with(0)
    assert typed("torch-python -c 'import torch; print(int(torch.add(1, 2)))'").said == "3\n"
    # With no flag, the machine keeps the framework that it has, and gets no other.
    assert "@local: healthy" in typed("dlbox doctor @local", [], [PASSWORD]).ends_with(0).said
    again = typed("dlbox deploy @local", [], [PASSWORD]).ends_with(0).said
    assert "@local: not changed" in again and "PyTorch" in again and "TensorFlow" not in again

    # Ctrl-C ends dlbox, and not the change that it has begun.
    lab.mirror.offer_slowly(box, "dataset", megabytes=4, seconds=8)
    interrupt = "(until pgrep -f 'download-onl[y]'; do sleep 0.2; done; kill -INT 0) >/dev/null &"
    line = f"trap : INT; {interrupt} dlbox deploy @local -y --data dlbox_packages=dataset"
    typed(line, [], [PASSWORD]).ends_with(130)
    wait_for(lambda: "dataset" in box.packages(), 60)


def test_a_fleet_of_three_has_it_after_four(lab):
    first = lab.host("ubuntu")
    boxes = {"ws1": first, "ws2": lab.clone(first), "ws3": lab.clone(first, "x99-4x1080")}
    for box in boxes.values():
        box.fake_reboots()
    (home := lab.folder / "home").mkdir()
    (home / ".ssh").mkdir()
    configs = ((box.sandbox.folder / "ssh_config").read_text().partition("\n")[2] for box in boxes.values())
    (home / ".ssh/config").write_text(
        "".join(f"Host {name}\n{text}" for name, text in zip(boxes, configs, strict=True))
    )
    (home / "tools").mkdir()
    (home / "tools/pipx").symlink_to(install_into(lab.folder / "pipx", "pipx") / "pipx")
    # pip goes on reading this machine's own settings.
    environment = os.environ | {"PATH": f"{home}/.local/bin:{home}/tools:/usr/bin:/bin", "PYTHONPATH": ""}
    environment |= {"PIPX_HOME": f"{home}/pipx", "PIPX_BIN_DIR": f"{home}/.local/bin", "PIPX_MAN_DIR": f"{home}/man"}
    install = INSTALL.replace("URL", f"file://localhost{REPOSITORY}")
    converse(["sh", "-c", install], cwd=home, env=environment).ends_with(0)

    lines = [INIT, ENTER, f"printf %s {shlex.quote(mirrors(first))} >>group_data/all.py", DEPLOY]
    environment["HOME"] = str(home)
    converse(["sh", "-ec", "\n".join(lines)], [""], [PASSWORD], cwd=home, env=environment).ends_with(0)
    for box in boxes.values():
        assert box.reboots and cuda_works(box)
        assert box.sh("su - kim -c \"torch-python -c 'import torch; print(int(torch.add(1, 2)))'\"") == "3"
        assert box.sh("ls /usr/local/bin | grep -e -python") == "torch-python"


def test_the_demo_deploys_updates_around_a_job_and_undoes(lab):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("DLBOX_TEST", "PYTEST"))}
    shown = subprocess.check_output([*DEMO.split(), "--dry-run", "--no-print-directory"], cwd=ROOT, text=True)
    program = [ROOT / word for word in shown.splitlines()[-1].split() if "/" in word]
    done = subprocess.run(program, cwd=lab.folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    said = click.unstyle(done.stdout.decode())
    assert done.returncode == 0, said + done.stderr.decode()
    for words in ("STAND-INS", "ws1: changed", "Done:     ws1, verified", "Waiting:  ws2, for train", "undo: install"):
        assert words in said
    assert "Free cards" in (lab.folder / "fleet.html").read_text()


def test_the_other_commands_are_run_elsewhere():
    assert MAKES == ["make deploy", "make test"]
    assert "\nmake test\n" in (ROOT / ".ci/run").read_text()
    assert '"make", "deploy"' in (ROOT / "tests/slow/test_real_packages.py").read_text()

"""
`make demo`: a deploy, an update around a job and an undo, on two disposable hosts with the tests' stand-ins.
The commands are real, and are run in a lab's folder as an admin would run them.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from dlbox.sandbox import image
from keyboard import converse
from lab import Lab
from shared import RUN, TODAY
from standins.mirror import Mirror
from standins.vendors import Tripwire
from workstation import reboot

INTRODUCTION = """\
Two disposable hosts are about to be made on this machine, and deleted again at the end. dlbox, SSH, sudo and apt are
real. The cards, the reboots, the job, and the packages of the driver, CUDA and cuDNN are STAND-INS, so the rates and
the sizes below are made up."""


class Stage:
    def __init__(self, folder):
        self.folder = folder
        programs = Path(sys.executable).parent
        self.environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "XDG_DATA_HOME": str(folder)}
        if not sys.stdout.isatty():
            self.environment["TERM"] = "dumb"

    def describe(self, boxes):
        """Write the inventory, in which the hosts go by short names."""
        hosts = []
        for name, box in boxes.items():
            keys = {"ssh_key": "key", "ssh_known_hosts_file": "known_hosts"}
            login = {"ssh_hostname": "127.0.0.1", "ssh_port": box.sandbox.port, "ssh_user": "lab"}
            login |= {key: str(box.sandbox.folder / file) for key, file in keys.items()}
            hosts.append((name, box.data | login | {"ssh_strict_host_key_checking": "yes"}))
        (self.folder / "inventory.py").write_text(f"workstations = {hosts!r}\n")

    def show(self, story, command, status=0):
        click.secho(f"\n# {story}", fg="cyan")
        click.secho(f"$ {command}", bold=True)
        options = {"cwd": self.folder, "env": self.environment, "size": shutil.get_terminal_size()[::-1]}
        done = converse(["sh", "-c", command], answers=["y"], copy_to=sys.stdout, **options)
        if done.status != status:
            sys.exit(f"That command has ended with {done.status}, and not with {status}.")


def play(lab, stage):
    first = lab.server("ubuntu", "x99-4x1080", tensorflow=False, installers=False)
    stage.describe({"ws1": first})
    stage.show("ws1 is a bare stand-in Ubuntu. dlbox chooses a stack for its cards, and asks.", "dlbox deploy")

    boxes = {"ws1": first, "ws2": (second := lab.clone(first))}
    for box in boxes.values():
        reboot(box)
        box.fake_reboots()
        box.install_card()
    second.start_job(device="/dev/nvidia2")
    second.sh("pgrep train >/run/pid-on-03")
    stage.describe(boxes)
    stage.show("ws1 has been rebooted, and has a twin, on which someone starts a stand-in job.", "dlbox status")

    lab.mirror.go_to(3)
    story = "A month later, the stand-in archive has a new driver. The busy host waits."
    stage.show(story, "dlbox update --reboot", status=3)
    stage.show("The update is taken back, although the archive has dropped the old driver.", "dlbox undo --reboot")
    stage.show("The page tells which cards are free, and what needs you.", f"dlbox report -o {Path.cwd()}/fleet.html")
    assert second.sh("pgrep train") == second.sh("cat /run/pid-on-03"), "the job has ended"
    click.echo("\nThe job ran throughout. Open fleet.html in a browser. `make deploy` uses the real packages.")


def main():
    click.echo(INTRODUCTION)
    os.environ |= {"DLBOX_TODAY": TODAY, "DLBOX_SANDBOX_IMAGES": str(image.images_dir())}
    image.state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    state = os.environ["DLBOX_SANDBOX_DIR"] = tempfile.mkdtemp(prefix="demo-", dir=image.state_dir())
    for name in ("served", "lab"):
        (RUN / name).mkdir()
    tripwire = Tripwire()
    lab = Lab(RUN / "lab", Mirror(RUN / "served", tripwire.address), tripwire)
    try:
        play(lab, Stage(lab.folder))
    finally:
        lab.close()
        lab.mirror.close()
        for folder in (state, RUN):
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()

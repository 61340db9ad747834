"""dlbox as a user has it: built from git's files, installed outside the checkout, and run in the folder of a lab."""

import json
import os
import shutil
import subprocess
import sys
import termios
import threading
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from box import wait_for
from shared import ROOT, RUN, once

UV = Path(sys.executable).with_name("uv")
REPOSITORY = RUN / "installed/repository"
BIN = Path(os.environ.get("DLBOX_TEST_VENV", RUN / "installed/venv"), "bin")
# What `dlbox init` has written. Commands run here, so nothing of the checkout is within their reach.
WORK = RUN / "installed/lab"


@dataclass
class Run:
    status: int
    stdout: str
    log: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def changed(self):
        """The operations that changed, or in a dry run would change, any host."""
        report = self.json
        if report["results"] is None:
            return [row["name"] for row in report["plan"] if row["hosts_with_change"]]
        return [row["name"] for row in report["results"]["operations"] if row["success"]]

    def waits(self):
        assert self.status == 3, self.log + self.stdout
        return self

    def ok(self):
        assert self.status == 0, self.log + self.stdout
        return self


@contextmanager
def terminal(typed, password=None):
    """A program's end of a terminal, on which that is typed. A prompt for a password drops what was typed ahead."""

    def echoes():
        return termios.tcgetattr(theirs)[3] & termios.ECHO

    def answer():
        if password:
            wait_for(lambda: not echoes())
            os.write(ours, f"{password}\n".encode())
            wait_for(echoes)
        os.write(ours, typed.encode())

    ours, theirs = os.openpty()
    (typist := threading.Thread(target=answer)).start()
    try:
        yield theirs
    finally:
        typist.join()
        os.close(theirs)
        os.close(ours)


def command(*arguments, cwd=WORK, typed="", password=None, **options):
    """Run one of the installed programs. It has a terminal only if something is typed. A traceback fails the test."""
    install()
    program = [BIN / arguments[0], *arguments[1:]]
    environment = options.pop("env", os.environ)
    options["env"] = {**environment, "PATH": f"{BIN}:{environment.get('PATH', os.defpath)}"}
    with terminal(typed, password) if typed or password else nullcontext(subprocess.DEVNULL) as keyboard:
        done = subprocess.run(program, cwd=cwd, stdin=keyboard, capture_output=True, text=True, **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


def git_files():
    """The files that a commit of the working tree would hold."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


def install_into(venv, requirement):
    subprocess.run([UV, "venv", "-q", "-p", sys.executable, venv], check=True)
    subprocess.run([UV, "pip", "install", "-q", "--compile-bytecode", "-p", venv, requirement], check=True)
    return venv / "bin"


def install():
    """Build the wheel and install it, unless DLBOX_TEST_VENV names a venv that has dlbox already."""

    def make(folder):
        if "DLBOX_TEST_VENV" not in os.environ:
            _commit_working_tree()
            subprocess.run([UV, "build", "-q", "-o", folder / "dist", REPOSITORY], check=True)
            install_into(BIN.parent, *(folder / "dist").glob("*.whl"))
        subprocess.run([BIN / "dlbox", "init", WORK], check=True, capture_output=True)

    once("installed", make)


def _commit_working_tree():
    for name in git_files():
        (REPOSITORY / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, REPOSITORY / name)
    commit = "git init -q; git add -f .; git -c user.name=test -c user.email=test@example.org commit -qm test"
    subprocess.run(["sh", "-ec", commit], cwd=REPOSITORY, check=True)


def released(commit):
    """A checkout of a commit that was released."""

    def make(folder):
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", "src"], cwd=folder, check=True)

    return once(f"release-{commit}", make)


def as_released(checkout):
    """The options with which `command` runs that release in place of the installed one."""
    return {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout / "src")}}

"""Make an environment whole or not at all. It cannot be made elsewhere and moved, since its files name its place."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from dlbox.venv_tool import parts
from dlbox.venv_tool.host import Refusal

UNFINISHED = ".dlbox-unfinished"


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _roll_back(folder: Path) -> None:
    """Remove what has been made in the folder, and put back what was set aside. Other files stay, however new."""
    try:
        plan = json.loads((folder / UNFINISHED).read_text())
    except ValueError:  # the plan is written whole before anything else is done
        (folder / UNFINISHED).unlink()
        return
    old = folder / plan["old"]
    in_place = {name for name in plan["replaced"] if not os.path.lexists(old / name)}
    new = parts.names_in_a_new_one(folder) - {*plan["present"]}
    for name in {*new, *(parts.of_venv(folder) if plan["replaced"] else ())} - in_place:
        _remove(folder / name)
    for name in {*plan["replaced"]} - in_place:
        _remove(folder / name)
        _move(old / name, folder / name)
    _remove(old)
    (folder / UNFINISHED).unlink()
    for made in plan["made"]:
        with suppress(OSError):
            os.rmdir(made)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def recover(folder: Path) -> None:
    """Roll back what a run left when a crash of the host cut it off. Refuse if that run is still going."""
    if (folder / UNFINISHED).exists():
        with (folder / UNFINISHED).open("r+") as marker:
            try:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refusal(f"Another dlbox-venv is making {folder} right now.") from None
            _roll_back(folder)


def require_empty(folder: Path) -> None:
    if folder.exists() and not (folder / UNFINISHED).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(
            f"{folder} is not an empty folder. Choose another, or use `dlbox-venv add` or `dlbox-venv rebuild`."
        )


def _guard(folder: Path, pipe: int) -> None:
    """In a process of its own: wait until the command has ended, and roll back unless it has finished."""
    os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.read(pipe, 1)
    _end_processes_in(folder)
    if (folder / UNFINISHED).exists():
        _roll_back(folder)


def _end_processes_in(folder: Path) -> None:
    """Kill the processes that this command started for the folder. An installer would outlive it, and go on writing."""
    mark = os.fsencode(f"DLBOX_MAKING={folder}")
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark in environment.read_bytes().split(b"\0"):
                os.kill(int(environment.parent.name), signal.SIGKILL)


@contextmanager
def whole_or_nothing(folder: Path, *, replaces: bool = False) -> Iterator[Path]:
    """
    However the command ends inside this, the folder is then as it was. With `replaces`, the environment that is there
    is set aside first, in the folder that this gives. Other files stay where they are.
    """
    made = [str(one) for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    present, replaced = os.listdir(folder), parts.of_venv(folder) if replaces else []
    old = folder / f"old-{time.strftime('%Y%m%d-%H%M%S')}"
    with (folder / UNFINISHED).open("x") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        json.dump({"made": made, "old": old.name, "replaced": replaced, "present": present}, marker)
        marker.flush()
        os.fsync(marker.fileno())
        theirs, ours = os.pipe()
        if not (guard := os.fork()):
            try:
                os.close(ours)
                _guard(folder, theirs)
            finally:
                os._exit(0)
        os.environ["DLBOX_MAKING"] = str(folder)
        try:
            for name in replaced:
                _move(folder / name, old / name)
            yield old
            (folder / UNFINISHED).unlink()
        finally:
            del os.environ["DLBOX_MAKING"]
            os.close(ours)
            os.waitpid(guard, 0)

"""This host's holds: read them, add one and remove one."""

from __future__ import annotations

import os
import pwd
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dlbox import paths
from dlbox.hold_tool import entry
from dlbox.hold_tool.entry import Entry, Process


class Stored(NamedTuple):
    name: str
    uid: int
    entry: Entry
    end: int

    @property
    def user(self) -> str:
        try:
            return pwd.getpwuid(self.uid).pw_name
        except KeyError:
            return str(self.uid)

    @property
    def is_in_force(self) -> bool:
        owner = self.entry.process
        return self.end > time.time() and (owner is None or process(owner.pid) == owner)


def limit() -> int:
    return entry.limit_in(Path(paths.HOLD_LIMIT).read_text())


def process(pid: int) -> Process | None:
    """The process that has this number now, if one is alive."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] == b"Z" else Process(pid, int(fields[19]), boot)


def everyones() -> list[Stored]:
    """Every hold in force, the soonest to end first. This user's holds that have ended are deleted on the way."""
    found, longest = [], limit()
    for link in Path(paths.HOLDS).iterdir():
        with suppress(OSError):  # it has just been released, or is no link
            status, held = link.lstat(), entry.parse(os.readlink(link))
            if not (held and entry.NAME.fullmatch(link.name)):
                continue
            one = Stored(link.name, status.st_uid, held, held.end(status.st_ctime, longest))
            if one.is_in_force:
                found.append(one)
            elif one.uid == os.getuid():
                link.unlink()
    return sorted(found, key=lambda one: one.end)


def add(held: Entry) -> str:
    name = secrets.token_hex(3)
    Path(paths.HOLDS, name).symlink_to(str(held))
    folder = os.open(paths.HOLDS, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    return name


def remove(hold: Stored) -> None:
    Path(paths.HOLDS, hold.name).unlink(missing_ok=True)

"""Whatever may be using some paths: processes, links, users' environments, projects and login scripts."""

from collections.abc import Iterator, Sequence

from dlbox import paths
from dlbox.records.usage import Reference, References, Via
from dlbox.remote.probe import FAILED, Probe, Question, unknown_item
from dlbox.remote.script import source
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown, Unreadable

_WHAT = "who is using its folders"
_PROJECT = "/.local/share/dlbox/projects/"


def references(asked: Sequence[str], *, only_processes: bool = False) -> Question[References]:
    """
    Ask what uses these paths. /usr/local/cuda is always looked at too, since a use that goes through it follows
    wherever it is pointed.
    """
    reader = None if only_processes else source("lib/home-contents")
    probe = Probe("uses", _WHAT, *asked, paths.CUDA, home_reader=reader, extra_seconds=300)
    return Question((probe,), lambda readings: _parse(readings.rows(probe, 5)))


class _Identities:
    """The device and inode of whatever a path passes through."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self.itself = {row[1]: row[2] for row in rows if row[0] == "itself"}
        self.target = {row[1]: row[2] for row in rows if row[0] == "target"}
        self._real: dict[str, set[str]] = {}
        for row in rows:
            if row[0] == "real":
                self._real.setdefault(row[1], set()).add(row[2])

    def along(self, path: str) -> frozenset[str]:
        """The identities of all that a path passes through, as it is written and with its links followed."""
        return frozenset(self.above(path)).union(*map(self.above, self._real.get(path, ())))

    def above(self, path: str) -> set[str]:
        """The identities of a path as it is written, and of each folder above it."""
        found = set()
        while path:
            found |= {known[path] for known in (self.itself, self.target) if path in known}
            path = path.rpartition("/")[0]
        return found


def _parse(rows: Sequence[list[str]]) -> References:
    identities = _Identities(rows)
    names = {row[1]: printable(row[3]) for row in rows if row[0] == "process"}
    # A path that hangs is on another filesystem than those that were asked about. One that fails may be anywhere.
    failed = [unknown_item(_WHAT, row[2]) for row in rows if row[0] == "unknown" and row[2] != "timed-out"]
    if failed or not names:
        raise Unreadable(next(iter(failed), Unknown(_WHAT, Cause.FAILED, "no process was listed")))
    found = []
    for kind, via, holder, path, _ in rows:
        if kind == "use" and holder in names:
            found.append(Reference(Via(via), names[holder], identities.along(path), int(holder)))
        elif kind == "use" and not holder.isdecimal():
            lies_in = frozenset(identities.above(path.rpartition("/")[0]) if Via(via) is Via.LINK else ())
            found.append(Reference(Via(via), printable(holder), identities.along(path), lies_in=lies_in))
    for kind, script, path, *_ in rows:
        if kind == "names":
            by = Via.PROJECT if _PROJECT in script else Via.LOGIN_SCRIPT
            found.append(Reference(by, printable(script), identities.along(path)))
    stuck = [unknown_item(f"what {row[1]} is using", row[2]) for row in rows if row[0] == "unknown-process"]
    folders = _Folders(rows)
    return References(
        tuple(found),
        identities.itself,
        identities.target,
        tuple(stuck),
        tuple(_unseen_homes(rows, folders)),
        dict(_unseen_environments(rows, folders)),
    )


class _Folders:
    """Which folders may only be the place of a filesystem that is not mounted just now."""

    def __init__(self, rows: Sequence[list[str]]) -> None:
        self._states = {row[1]: (row[2], row[3]) for row in rows if row[0] == "folder"}
        mounted = {row[3] for row in rows if row[:2] == ["use", "mount"]}
        listed = (row[1].rstrip("/") for row in rows if row[0] == "fstab" and row[1].startswith("/"))
        self._unmounted = [place for place in listed if place and place not in mounted]

    def is_away(self, folder: str, *, is_home: bool = False) -> bool:
        """Whether a folder's real contents may be out of sight, as when it is not mounted or is encrypted."""
        state, owner = self._states.get(folder, ("", ""))
        # An empty folder of a user's own is most likely one that she has emptied.
        is_hollow = state in ("absent", "locked") or (state == "empty" and (is_home or owner == "0"))
        return is_hollow or any(f"{folder}/".startswith(f"{place}/") for place in self._unmounted)


def _unseen_homes(rows: Sequence[list[str]], folders: _Folders) -> Iterator[Unknown]:
    for kind, home, cause, *_ in rows:
        if kind == "unknown-home":
            yield unknown_item(home, cause)
        elif kind == "home" and home not in ("/", "/root") and folders.is_away(home, is_home=True):
            yield Unknown(printable(home), Cause.NOT_THERE, "it may not be mounted")


def _unseen_environments(rows: Sequence[list[str]], folders: _Folders) -> Iterator[tuple[str, Unknown]]:
    """
    The users' environments that are no longer where their leases lead and may still exist, each with the name of its
    shared venv. One counts as deleted only if its place and its owner's home are there, and a search has not found it.
    """
    was_searched = ["searched"] in (row[:1] for row in rows)
    trouble = next((row[0] for row in rows if row[0].startswith(FAILED)), None)
    bases = {row[2]: row[3] for row in rows if row[:2] == ["use", "environment"]}
    for kind, lease, first, home, nearest in rows:
        name = lease.rpartition("/")[2]
        venv, way_out = name.rsplit(".", 2)[0], f"if it was deleted, remove {paths.LEASES}/{name}"
        if name.startswith("own."):  # it stands on no shared venv
            continue
        if kind == "unknown-lease":
            yield venv, unknown_item(f"the environment that {lease} leads to", first)
        elif kind != "lease" or f"/{venv}/" in bases.get(first, ""):
            continue
        elif not home or folders.is_away(home, is_home=True) or folders.is_away(nearest) or folders.is_away(first):
            yield venv, Unknown(printable(f"the environment {first}"), Cause.NOT_THERE, printable(way_out))
        elif trouble or not was_searched:
            cause = Cause.FAILED if trouble else Cause.TIMED_OUT
            yield venv, Unknown(printable(f"where the environment {first} has gone"), cause, printable(way_out))

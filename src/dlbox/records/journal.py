"""
The journal, from which a run is undone.

Before a change is made, it gets a folder `/var/lib/dlbox-journal/RUN/N/`, which only root can read. If that cannot be
written, the change is not made. Whatever an undo would need is synced to the disk first. The folder holds:

- `change.json`: `format` (1), `step`, `change` in words, the resource's `key`, `kind`, `reversible`, and the run's
  `settings` without their secrets.
- `1/`, `2/`, ...: one path each, with its `path`, the `kind` of change, and fingerprints from `before` and `after`.
  `copy` is the file or link that was there, `to` is where a folder or someone's file was moved, and `done` says that it
  got there.
- `packages.*`: for a transaction, the packages `before` and `after`, apt's `automatic` marks, and the places of the old
  `debs`.
- `status`, which is written at the end and is 0 for success, and `undone`, the name of the run that reversed it.

`/var/lib/dlbox-journal/runs` lists the runs in order. An undo's run folder gets the file `closed` once it has been seen
to end. Until the controller exits, it also has a file in `~/.local/share/dlbox/open-undos` there.

A host keeps its last 50 runs that changed a file or a package, with their debs, and as many of the others. Older runs
cannot be undone, but the files that they replaced are still in the backups.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dlbox import paths
from dlbox.records.base import Record

FORMAT = 1
# The key of the change that refreshes apt's lists.
REFRESH_LISTS = "apt-lists"


def toolkit_key(version: str) -> str:
    """The key of the change that installs a toolkit."""
    return f"toolkit-{version}"


@dataclass(frozen=True)
class Item:
    """One path of a change. `before`, `after` and `now` are fingerprints, and "" where the journal has none."""

    # "replaced", "moved", or "parent" for a folder that was made only to hold something.
    kind: str
    path: str
    before: str = ""
    after: str = ""
    now: str = ""
    # What putting it back needs, if that is gone: the place that it was moved to, or the target of an old link.
    lost: str = ""


@dataclass(frozen=True)
class Transaction:
    """The packages of one apt transaction, as versions by name. One that is removed but not purged has ""."""

    before: dict[str, str] = field(default_factory=dict)
    after: dict[str, str] = field(default_factory=dict)
    now: dict[str, str] = field(default_factory=dict)
    debs: list[str] = field(default_factory=list)
    lost_debs: list[str] = field(default_factory=list)
    # Those that apt had marked as installed only for another's sake.
    automatic: list[str] = field(default_factory=list)
    # The names of the packages that each one now depends on.
    needs: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """One change of a run."""

    run: str
    step: str
    change: str
    # None while it is underway, or if the host went down under it.
    status: int | None = 0
    # 0 for a change from before the host had a journal, or one that the journal no longer holds.
    number: int = 0
    format: int = FORMAT
    # The key of the resource that was changed. An undo's keys are "undo:RUN:PART".
    key: str = ""
    # When it ended, if the log still has that.
    time: str = ""
    kind: str = ""
    reversible: bool = False
    undone: bool = False
    # Whether it touched any path or package.
    has_effect: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)
    # These are read only for the run that is to be undone.
    items: list[Item] = field(default_factory=list)
    packages: Transaction = field(default_factory=Transaction)

    @property
    def folder(self) -> str:
        return f"{paths.JOURNAL}/{self.run}/{self.number}"


@dataclass(frozen=True)
class Run:
    id: str
    entries: tuple[Entry, ...]
    undone: bool = False
    # For an undo, whether a controller has seen it end.
    closed: bool = False

    @property
    def undoes(self) -> str | None:
        """The run that this one has set out to reverse. It is journalled before each of its changes."""
        return next((one.key.split(":")[1] for one in self.entries if one.key.startswith("undo:")), None)

    @property
    def is_journalled(self) -> bool:
        return any(entry.number for entry in self.entries)

    @property
    def is_undo(self) -> bool:
        return any(entry.step == "undo" for entry in self.entries)

    def to_json(self) -> dict[str, object]:
        changes = [
            {"step": one.step, "change": one.change, "status": one.status, "reversible": one.reversible}
            for one in self.entries
        ]
        return {"run": self.id, "journalled": self.is_journalled, "undone": self.undone, "changes": changes}


@dataclass(frozen=True)
class LoggedChange(Record):
    time: str
    run: str
    change: str
    status: int
    key: str = ""

"""Resources, the changes that they call for, and the state that they are compared with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, Final

from dlbox.records.machine import Machine
from dlbox.remote.gauge import Gauge
from dlbox.remote.script import Script
from dlbox.text import without_passwords

UNKNOWN: Final = "known after the install"


@dataclass(frozen=True)
class Detail:
    """How much a preview shows: with `is_verbose` every package and path, and with `has_diff` the files' lines."""

    is_verbose: bool = False
    has_diff: bool = False


@dataclass(frozen=True)
class Item:
    """A line of a preview that is one of many alike. A short preview gives their number in place of the lines."""

    line: str
    # What is done, and to what kind of thing, such as "make" and "links".
    verb: str
    things: str
    # The package's name, or the path.
    name: str


class Resource:
    """Something that a host should have. A step yields it, and the engine compares it with the host and makes it."""

    # What making it is called, as a verb and its object. Neighbours with the same words are made together.
    description: str
    # What to add to the message if making it fails.
    advice: str = ""
    # Whether it is made only while no job is on a card, which the host checks once more at the last moment.
    needs_idle: bool = False
    # Whether it is never made together with a neighbour.
    stands_alone: ClassVar[bool] = False

    @property
    def identity(self) -> str:
        """A key that tells it from the other resources of its step, and that stays the same from run to run."""
        raise NotImplementedError

    def compare(self, present: "Present") -> tuple[Any, Any] | None:
        """What is there and what should be, or None if they agree."""
        raise NotImplementedError

    def details(self, change: "Change", diff: bool) -> Iterator["str | Item"]:
        """Lines for the preview, under the description."""
        return iter(())

    def script_for(self, change: "Change") -> Script | None:
        return None

    def gauge(self, change: "Change") -> Gauge:
        """How to tell how far it has come, while it is being made."""
        return Gauge()

    def disturbs_jobs(self, change: "Change") -> bool:
        """Whether it takes away a file that any job may yet load."""
        return False

    @property
    def changes_stack(self) -> bool:
        """Whether it changes the GPU stack, and so must wait while a user holds the host."""
        return self.needs_idle

    @property
    def interrupts_host(self) -> bool:
        """Whether it is a reboot or a swap of the driver, which is announced, and kept to the window."""
        return False

    @property
    def folders(self) -> Sequence[str]:
        """The folders that it writes in."""
        return ()

    @property
    def is_reversible(self) -> bool:
        return True

    @property
    def sensitive(self) -> bool:
        return False


@dataclass(frozen=True)
class Change:
    """A resource that differs from the host, with the two states that its `compare` gave."""

    step: str
    resource: Resource
    before: Any
    after: Any

    @property
    def description(self) -> str:
        return without_passwords(self.resource.description)

    @property
    def known(self) -> bool:
        return self.after is not UNKNOWN


class Present:
    """A host as it will be once the planned changes are made, as far as that can be told."""

    def __init__(self, machine: Machine, planned: Sequence[Change]) -> None:
        self.machine, self.planned = machine, planned

    def at(self, path: str, kind: type[Resource], now: Any) -> Any:
        """What will be at a path: what the last planned resource of this kind leaves there, or else `now`."""
        for change in reversed(self.planned):
            if isinstance(change.resource, kind) and getattr(change.resource, "path", None) == path:
                return change.after
        return now

    def changes(self, resource: Resource) -> bool:
        """Whether that resource is among the planned changes."""
        return any(change.resource == resource for change in self.planned)


@dataclass(frozen=True)
class Later(Resource):
    """
    A placeholder for a change that can be worked out only once those before it are made. The engine stops there, reads
    the host again, and asks the step anew.
    """

    description: str
    # The error if nothing before it is left to change.
    problem: str = ""
    # Whether it is already clear that it will replace libraries.
    replaces_libraries: bool = False

    @property
    def identity(self) -> str:
        return "later"

    def disturbs_jobs(self, change: Change) -> bool:
        return self.replaces_libraries

    @property
    def changes_stack(self) -> bool:
        return self.replaces_libraries

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        return None if present.changes(self) else (None, UNKNOWN)


def batches(changes: Sequence[Change]) -> list[list[Change]]:
    """Group neighbours that have one description, since they are shown, made and journalled as one."""

    def key(one: Change) -> object:
        return id(one) if one.resource.stands_alone else (one.step, one.description, one.known)

    return [list(group) for _, group in groupby(changes, key)]

"""The inputs from which each part of a stack is chosen, and the wording of refusals that the parts share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dlbox import versions
from dlbox.catalog import JaxRelease, OsRelease, TensorflowRelease, TorchRelease
from dlbox.plan.cards import Cards
from dlbox.plan.offers import Offers
from dlbox.plan.stack import Conflict, WheelId
from dlbox.records.machine import Machine
from dlbox.settings import Settings

SOURCES = {"distro": "the distribution", "nvidia": "NVIDIA's repository"}
Release = TypeVar("Release", JaxRelease, TensorflowRelease, TorchRelease)


@dataclass(frozen=True)
class Request:
    machine: Machine
    settings: Settings
    release: OsRelease
    cards: Cards
    # What can be installed. Asking a host's repositories takes seconds, so try what is installed before calling it.
    offers: Callable[[], Offers]
    # The checksum of a file on the controller, given the setting that names it and its path.
    digest: Callable[[str, str], str]
    # Whether the controller has a built wheel that meets a need.
    is_stored: Callable[[WheelId], bool]

    def none_offered(self, text: str) -> Conflict:
        """A conflict for a part that no repository offers. It adds why NVIDIA's is missing, if it is."""
        missing = self.offers().missing
        return Conflict(f"{text} {missing}" if missing else text)


def refuse_setting(key: str, value: object, problem: str) -> Conflict:
    return Conflict(f"dlbox_{key} asks for {value}, but {problem}. Change the setting, or remove it.")


def old_driver_problem(branch: int, needed: int) -> str | None:
    return f"it needs driver {needed} or newer, not {branch}" if branch < needed else None


def named(known: Sequence[Release], wanted: str | bool | None) -> list[tuple[str, Release]]:
    """The versions that `wanted` stands for, newest first, each with the row of its series."""
    if not isinstance(wanted, str):
        return [(row.version, row) for row in known]
    if versions.may_follow(wanted, known[0].version):
        # One that is newer than the catalog is taken to need what the newest in it does.
        return [(versions.whole(wanted), known[0])]
    if versions.is_unknown_patch(wanted, [row.version for row in known]):
        return []
    rows = (row for row in known if versions.matches(row.version, ".".join(wanted.split(".")[:2])))
    return [(wanted if wanted.count(".") > 1 else row.version, row) for row in rows]


def unknown_release(known: Sequence[Release], wanted: object) -> str:
    return (
        f"dlbox knows no such release (the nearest is {versions.nearest(str(wanted), (row.version for row in known))})"
    )

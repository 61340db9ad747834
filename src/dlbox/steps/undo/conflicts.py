"""What has happened to a run's files and packages since, and whether that stands in an undo's way."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dlbox import catalog
from dlbox.records.journal import Entry, Item
from dlbox.steps.context import Obstacle
from dlbox.text import several


class PackageState(NamedTuple):
    """A package's version before a run, after it, and now. "" means not installed."""

    before: str
    after: str
    now: str

    @property
    def has_changed_since(self) -> bool:
        """Whether someone has changed it since the run. Its old version is no change: an undo may have been cut off."""
        return self.now not in (self.before, self.after)


def package_states(entries: Sequence[Entry]) -> dict[str, PackageState]:
    states: dict[str, PackageState] = {}
    for done in (entry.packages for entry in entries if entry.packages.before != entry.packages.after):
        for name in {*done.before, *done.after}:
            first = states[name].before if name in states else done.before.get(name, "")
            states[name] = PackageState(first, done.after.get(name, ""), done.now.get(name, ""))
    return states


def moved_on(entries: Sequence[Entry]) -> list[str]:
    """
    The run's packages that are no part of the GPU stack and have changed since, as by an automatic upgrade, with
    those of its packages that they need. The undo leaves these as they are.
    """
    states = {name: state for name, state in package_states(entries).items() if not _is_of_stack(name)}
    needs = {name: names for entry in entries for name, names in entry.packages.needs.items()}
    waiting, found = [name for name, state in states.items() if state.has_changed_since], set()
    while waiting:
        if (name := waiting.pop()) in states and name not in found:
            found.add(name)
            # A 32-bit twin must have the same version.
            native = name.removesuffix(":i386")
            waiting += [*needs.get(name, ()), native, f"{native}:i386"]
    return sorted(found)


def _is_of_stack(name: str) -> bool:
    return bool(re.search("nvidia|cuda|cudnn|^libnv(?!me)|^libxnv", name) or re.match(catalog.CUDA_LIBRARIES, name))


def obstacles(entries: Sequence[Entry]) -> Iterator[Obstacle]:
    """Object if a path or a package has changed since the run, or if something that the undo needs is gone."""
    items = items_by_path(entries)
    changed = [
        path for path, own in items.items() if own[-1].after and own[-1].now not in (own[-1].after, own[0].before)
    ]
    changed += [
        f"the package {name}" for name, state in sorted(package_states(entries).items()) if state.has_changed_since
    ]
    if changed:
        yield Obstacle(
            f"Since that run, someone or a later run has changed {several(changed)}. "
            "Undo the later runs first, or put that back as it was."
        )
    # A link may lead into a folder that the undo itself brings back.
    missing = (item.lost for own in items.values() for item in own if item.lost)
    lost = [path for path in missing if not any(f"{path}/".startswith(f"{other}/") for other in items)]
    if lost := lost + [deb for entry in entries for deb in entry.packages.lost_debs]:
        yield Obstacle(f"Undoing it needs {several(lost)}, which has since been pruned or deleted.")


def items_by_path(entries: Sequence[Entry]) -> dict[str, list[Item]]:
    """What was done to each path, in order."""
    items: dict[str, list[Item]] = {}
    for item in (item for entry in entries for item in entry.items if item.kind != "parent"):
        items.setdefault(item.path, []).append(item)
    return items

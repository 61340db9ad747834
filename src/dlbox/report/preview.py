"""A preview as lines of text."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby

from dlbox.resources import UNKNOWN, Change, Compile, Packages, Reboot, Tree
from dlbox.resources.base import Detail, Item, batches
from dlbox.text import several

# From a first provisioning on two cores.
_BYTES_A_MINUTE = 2.5e9
_MOST_UNFOLDED, _MOST_IN_VIEW = 3, 10


def lines(changes: Sequence[Change], verb: str, detail: Detail) -> Iterator[str]:
    for step, own in groupby(batches(changes), lambda batch: batch[0].step):
        yield f"{step}:"
        for batch in own:
            first = batch[0]
            yield f"  {verb} {first.description}" + ("" if first.known else f" [{UNKNOWN}]")
            details = [one for change in batch for one in change.resource.details(change, detail.has_diff)]
            shown = map(_unfolded, details) if detail.is_verbose else _folded(details)
            yield from (f"      {line}" for line in shown)


def _unfolded(detail: str | Item) -> str:
    return detail if isinstance(detail, str) else detail.line


def _folded(details: Sequence[str | Item]) -> Iterator[str]:
    """Many items that are alike become one line, in the place of the first."""
    alike: dict[object, list[Item]] = {}
    for item in (one for one in details if isinstance(one, Item)):
        alike.setdefault(_likeness(item), []).append(item)
    for one in details:
        group = alike[_likeness(one)] if isinstance(one, Item) else []
        if len(group) <= _MOST_UNFOLDED:
            yield _unfolded(one)
        elif one is group[0]:
            yield _in_one_line(group)


def _likeness(item: Item) -> object:
    """Paths are alike only within one tree, such as /usr/local/cuda-12.9."""
    return item.verb, item.things, tuple(item.name.split("/")[:-1][:4])


def _in_one_line(items: Sequence[Item]) -> str:
    first, names = items[0], [item.name for item in items]
    counted = f"{first.verb} {len(items)} {first.things}"
    if first.name.startswith("/"):
        return f"{counted} in {os.path.commonpath(names)}"
    # Nobody should agree to lose a package that they have not seen.
    return f"{counted}: {', '.join(names) if first.verb == 'remove' else several(names, _MOST_UNFOLDED)}"


def in_short(changes: Sequence[Change]) -> str | None:
    """A line to end a long preview with, since its start will have left the screen."""
    firsts = [batch[0] for batch in batches(changes)]
    main = [one.description for one in firsts if one.known and _is_large(one)]
    if len(firsts) <= _MOST_IN_VIEW or not main:
        return None
    return f"In short, it would {'; '.join(main)}; and make {len(firsts) - len(main)} other changes."


def _is_large(change: Change) -> bool:
    resource = change.resource
    if isinstance(resource, Tree):
        return bool(resource.megabytes)
    return isinstance(resource, Compile | Reboot) or (isinstance(resource, Packages) and resource.changes_stack)


def minutes(changes: Sequence[Change]) -> int:
    """Roughly how long the changes take, from what they write."""
    packages = sum(one.after.disk for one in changes if isinstance(one.resource, Packages) and one.known and one.after)
    trees = sum(one.resource.megabytes * 10**6 for one in changes if isinstance(one.resource, Tree))
    return round(max(0, packages + trees) / _BYTES_A_MINUTE)

"""A preview as lines of text. docs/preview.md describes them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from dlbox.resources import UNKNOWN, Change, Packages, Tree
from dlbox.resources.base import batches

# From a first provisioning on two cores.
_BYTES_A_MINUTE = 2.5e9


def lines(changes: Sequence[Change], verb: str, diff: bool) -> Iterator[str]:
    for step, own in groupby(batches(changes), lambda batch: batch[0].step):
        yield f"{step}:"
        for batch in own:
            first = batch[0]
            yield f"  {verb} {first.description}" + ("" if first.known else f" [{UNKNOWN}]")
            for change in batch:
                yield from (f"      {line}" for line in change.resource.details(change, diff))


def minutes(changes: Sequence[Change]) -> int:
    """Roughly how long they take, from what they write."""
    packages = sum(one.after.disk for one in changes if isinstance(one.resource, Packages) and one.known and one.after)
    trees = sum(one.resource.megabytes * 10**6 for one in changes if isinstance(one.resource, Tree))
    return round(max(0, packages + trees) / _BYTES_A_MINUTE)

"""What apt would do, asked with a private copy of its state."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dlbox.records.packages import Simulation
from dlbox.remote.probe import Probe, Question
from dlbox.remote.script import staged
from dlbox.unknown import Cause, Unknown, Unreadable

_WHAT = "what apt would do"


def simulation(
    requests: Iterable[Mapping[str, str]], files: Mapping[str, bytes | None] | None
) -> Question[list[Simulation]]:
    """
    Simulate transactions, each on top of the one before, up to the first that apt refuses. The lists are first
    fetched as they would be with `files` in place. With None, the host's own are used.
    """
    parts = [request[name] for request in requests for name in ("pins", "verb", "packages")]
    probe = Probe("simulation", _WHAT, *parts, update=files is not None, files=staged(files or {}), extra_seconds=900)
    return Question((probe,), lambda readings: _parse(readings.rows(probe, 4)))


def _parse(rows: Sequence[list[str]]) -> list[Simulation]:
    if not rows or rows[0][0] != "transaction":
        raise Unreadable(Unknown(_WHAT, Cause.FAILED))
    found: list[Simulation] = []
    for kind, first, second, third in rows:
        if kind == "transaction":
            found.append(Simulation({}))
        elif kind == "package":
            found[-1].packages[first] = (second, third)
        elif kind == "size":
            found[-1] = replace(found[-1], download=int(first), disk=int(second), replaced=int(third))
        elif kind in ("refused", "why"):
            found[-1] = replace(found[-1], refusal=(*(found[-1].refusal or ()), *filter(None, [first])))
    return found

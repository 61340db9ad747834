"""What apt would do, asked with a private copy of its state."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dlbox.errors import HostError
from dlbox.machine import Outcome
from dlbox.remote.probe import Probe, Readings
from dlbox.remote.script import staged


def simulation_probe(requests: Iterable[tuple[str, str, str]], files: Mapping[str, bytes | None] | None) -> Probe:
    """The lists are first fetched as they would be with `files` in place. With None, the host's own are used."""
    parts = [part for request in requests for part in request]
    return Probe("simulation", (files is not None, staged(files or {}), *parts), extra_seconds=900)


def outcomes(readings: Readings, probe: Probe) -> list[Outcome]:
    """They end with the first that apt refuses."""
    found: list[Outcome] = []
    for kind, first, second, third in readings.rows(probe, 4):
        if kind == "error":
            raise HostError(first)
        if kind == "transaction":
            found.append(Outcome({}))
        elif kind == "package":
            found[-1].packages[first.removesuffix(":amd64")] = (second, third)
        elif kind == "size":
            found[-1] = replace(found[-1], download=int(first), disk=int(second))
        elif kind in ("refused", "why"):
            found[-1] = replace(found[-1], refusal=(*(found[-1].refusal or ()), *filter(None, [first])))
    if not found:
        raise HostError("apt could not be asked what it would do.")
    return found

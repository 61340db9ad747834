"""The benchmark results that a host keeps."""

from contextlib import suppress

import msgspec

from dlbox.remote.probe import Probe, Readings
from dlbox.results import Result

RESULTS = Probe("results")


def results(readings: Readings) -> tuple[Result, ...]:
    """Newest first. A file that is damaged, or from a later dlbox, is passed over and stays as it is."""
    found = []
    for text in readings.text(RESULTS).split("\f"):
        with suppress(msgspec.DecodeError, RecursionError):
            if text.strip():
                found.append(Result.of(msgspec.json.decode(text.lstrip("\ufeff"), type=dict)))
    return tuple(reversed(found))

"""The benchmark results that a host keeps."""

import json

import msgspec

from dlbox.records.results import Result, UnreadableResult
from dlbox.remote.probe import Probe, Readings
from dlbox.text import decode, printable

RESULTS = Probe("results", "its benchmark results")


def results(readings: Readings) -> tuple[Result | UnreadableResult, ...]:
    """Newest first. A file that is damaged, or from a later dlbox, keeps its place in that order."""
    files: dict[bytes, list[bytes]] = {}
    for line in readings.bytes(RESULTS).split(b"\n"):
        name, colon, content = line.partition(b":")
        if colon:
            files.setdefault(name, []).append(content)
    return tuple(_parse(printable(decode(name)), b"".join(lines)) for name, lines in reversed(files.items()))


def _parse(name: str, content: bytes) -> Result | UnreadableResult:
    if not content.strip():
        return UnreadableResult(name, "it is empty or gone, as when a benchmark does not finish")
    try:
        # A loss that is not a number is read as unknown, and a path that is not UTF-8 gets question marks.
        stored = json.loads(decode(content), parse_constant=lambda _: None)
        stored = msgspec.json.decode(json.dumps(stored, ensure_ascii=False).encode(errors="replace"), type=dict)
        return Result.of(stored)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        return UnreadableResult(name, f"it is damaged, or from a later dlbox ({printable(str(error))[:100]})")

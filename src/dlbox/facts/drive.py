"""What is on the data drive, and where it is mounted."""

from dlbox.facts.base import known
from dlbox.machine import Drive, Volume
from dlbox.remote.probe import Probe, Readings


def probe(disk: str | None = None, folder: str | None = None) -> Probe:
    return Probe("volumes", (disk, folder))


def drive(readings: Readings) -> Drive:
    rows = list(readings.rows(probe(), 7))
    volumes = (
        Volume(device, kind, bool(blank), known(content), known(uuid), known(label), tuple(mounts.split()))
        for device, kind, blank, content, uuid, label, mounts in rows
        if kind
    )
    return Drive(tuple(volumes), any(row[0] == "in-use" for row in rows))

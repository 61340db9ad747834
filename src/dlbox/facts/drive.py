"""What is on the data drive, and where it is mounted."""

from dlbox.facts.base import known
from dlbox.machine import Drive, Volume
from dlbox.remote.probe import Probe, Readings


def probe(disk: str | None = None, folder: str | None = None) -> Probe:
    return Probe("volumes", (disk, folder))


def drive(readings: Readings) -> Drive:
    rows = list(readings.rows(probe(), 10))
    return Drive(
        tuple(_volume(*row[1:]) for row in rows if row[0] == "volume"),
        next((row[1] for row in rows if row[0] == "folder"), ""),
        any(row[0] == "in-use" for row in rows),
        {row[1]: row[2].replace('"', "").replace("\\040", " ") for row in rows if row[0] == "listed"},
    )


def _volume(
    device: str, kind: str, blank: str, content: str, uuid: str, name: str, label: str, part_uuid: str, mounts: str
) -> Volume:
    tags = {"UUID": uuid, "LABEL": label, "PARTLABEL": name, "PARTUUID": part_uuid}
    names = (device, *(f"{tag}={value}" for tag, value in tags.items() if value))
    return Volume(device, kind, bool(blank), known(content), known(uuid), known(name), tuple(mounts.split()), names)

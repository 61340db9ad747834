"""What is on the data drive, and where it is mounted."""

import re
from urllib.parse import unquote

from dlbox.facts.base import known
from dlbox.records.drive import Drive, FstabEntry, Volume
from dlbox.remote.probe import Probe, Readings


def probe(disk: str | None = None, folder: str | None = None) -> Probe:
    return Probe("volumes", "the data drive", disk=disk, folder=folder)


def drive(readings: Readings) -> Drive:
    rows = list(readings.rows(probe(), 10))
    return Drive(
        tuple(_volume(*row[1:]) for row in rows if row[0] == "volume"),
        next((row[1] for row in rows if row[0] == "folder"), ""),
        any(row[0] == "in-use" for row in rows),
        tuple(_entry(*row[1:5]) for row in rows if row[0] == "listed"),
        {row[1]: row[2] for row in rows if row[0] == "service"},
    )


def _entry(source: str, device: str, folder: str, options: str) -> FstabEntry:
    """A line of /etc/fstab, without the quotes that a device such as LABEL="data" may have."""
    return FstabEntry(source, re.sub(r"""^(\w+=)(["'])(.*)\2$""", r"\1\3", device), folder, tuple(options.split(",")))


def _volume(
    device: str, kind: str, blank: str, content: str, uuid: str, name: str, label: str, part_uuid: str, mounts: str
) -> Volume:
    tags = {"UUID": uuid, "LABEL": label, "PARTLABEL": name, "PARTUUID": part_uuid}
    names = (device, *(f"{tag}={value}" for tag, value in tags.items() if value))
    # findmnt writes a space, and any byte beyond ASCII, as \x20 and the like.
    folders = tuple(unquote(folder.replace("%", "%25").replace("\\x", "%")) for folder in dict.fromkeys(mounts.split()))
    return Volume(device, kind, bool(blank), known(content), known(uuid), known(name), folders, names)

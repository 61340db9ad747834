"""What is on one disk, and where it is mounted. It probes the disk itself, and trusts no cache."""

from dataclasses import dataclass
from shlex import quote

from dlbox.facts.base import Probe, Readings, known

# Encrypted data has no signature, so a blank disk must also start with zeros.
BLANK = 'blank() { found=$(wipefs -i -O TYPE "$1") && [ -z "$found" ] && cmp -s -n 4194304 "$1" /dev/zero; }\n'


@dataclass(frozen=True)
class Volume:
    """The disk itself, or something on it."""

    device: str
    kind: str
    blank: bool
    content: str | None
    uuid: str | None
    label: str | None
    mounts: tuple[str, ...]


@dataclass(frozen=True)
class Drive:
    volumes: tuple[Volume, ...]
    fstab: bytes
    # Whether the folder to mount it on holds files, or another filesystem.
    folder_in_use: bool


def probes(disk: str, folder: str) -> tuple[Probe, ...]:
    volumes = rf"""{BLANK}
lsblk -nrpo NAME,TYPE {quote(disk)} | while read -r device kind; do
    printf '%s\t%s\t%s' "$device" "$kind" "$(blank "$device" && echo blank)"
    for tag in TYPE UUID PART_ENTRY_NAME; do printf '\t%s' "$(blkid -p -o value -s $tag "$device")"; done
    printf '\t%s\n' "$(findmnt -rno TARGET -S "$device" | tr '\n' ' ')"
done
"""
    in_use = f"mountpoint -q {quote(folder)} && echo mounted; ls -A {quote(folder)} | head -n 1"
    return Probe("volumes", volumes), Probe("fstab", "cat /etc/fstab"), Probe("folder", in_use)


def drive(readings: Readings, asked: tuple[Probe, ...]) -> Drive:
    volumes = (
        Volume(device, kind, bool(blank), known(content), known(uuid), known(label), tuple(mounts.split()))
        for device, kind, blank, content, uuid, label, mounts in readings.rows(asked[0], 7)
    )
    return Drive(tuple(volumes), readings.bytes(asked[1]), bool(readings.bytes(asked[2])))

"""Step: format a blank disk, and mount it. A disk that holds anything is never written to."""

import re
from collections.abc import Iterator
from shlex import quote

from pyinfra.api import deploy

from dlbox.deploys import _base
from dlbox.deploys._converge import tend
from dlbox.deploys._session import Session
from dlbox.facts.base import clean
from dlbox.facts.drive import BLANK, Drive, Volume, drive, probes
from dlbox.operations import files
from dlbox.operations.shell import Change, HostError

_MOUNTABLE = ("ext2", "ext3", "ext4", "xfs", "btrfs")
_PARTITION = "dlbox-data"


@deploy("data_drive")
def data_drive() -> None:
    """Mount dlbox_data_drive on dlbox_data_mount, at every boot. If it is blank, partition and format it first."""
    tend(name="Set up the data drive", step=changes, log="data_drive")


def changes(session: Session) -> Iterator[Change]:
    disk, folder = session.settings.data_drive, session.settings.data_mount
    if not disk:
        return
    state = _read(session, disk, folder)
    if not state.volumes:
        raise HostError(f"dlbox_data_drive is {disk}, but there is no such disk. See `ls -l /dev/disk/by-id`.")
    whole, *parts = state.volumes
    # The second is what a run leaves that lost power between partitioning and formatting.
    fresh = whole.blank and not parts and whole.kind in ("disk", "loop")
    unfinished = len(parts) == 1 and parts[0].label == _PARTITION and parts[0].blank
    if whole.blank and not fresh:
        raise HostError(f"{disk} is blank, but dlbox formats only whole disks. Make a filesystem on it, and run again.")
    if fresh or unfinished:
        _check_folder(state, folder, None)
        yield from _base.ensure(session, "fdisk", "e2fsprogs")
        yield _format(disk, partition=fresh)
        if not session.executing:
            return
        state = _read(session, disk, folder)
    volume = _filesystem(state, disk)
    listed = _check_folder(state, folder, volume)
    if not listed:
        line = f"UUID={volume.uuid} {folder} {volume.content} defaults,nofail,x-systemd.device-timeout=10 0 2\n"
        table = state.fstab + (b"\n" if state.fstab[-1:] not in (b"", b"\n") else b"") + line.encode()
        yield Change(
            f"list {folder} in /etc/fstab",
            f"[ ! -e /etc/fstab ] || keep /etc/fstab\n{files.write('/etc/fstab', table)}"
            "[ ! -d /run/systemd/system ] || systemctl daemon-reload",
        )
    if folder not in volume.mounts:
        yield Change(f"mount {folder}", f"mkdir -p {quote(folder)}; mount {quote(folder)}")


def _read(session: Session, disk: str, folder: str) -> Drive:
    asked = probes(disk, folder)
    return drive(session.shell.read(*asked), asked)


def _filesystem(state: Drive, disk: str) -> Volume:
    held = [volume for volume in state.volumes if volume.content]
    if len(held) != 1 or held[0].content not in _MOUNTABLE or not re.fullmatch(r"[\w-]+", held[0].uuid or ""):
        seen = (
            ", ".join(f"{one.content} on {one.device}" for one in held) or "a partition table or data of no known kind"
        )
        raise HostError(
            f"{disk} is not blank: it holds {seen}. dlbox never formats such a disk. Name a partition with a Linux "
            "filesystem to have that mounted. If nothing on it is needed, run wipefs -a and zero its first 4 MiB."
        )
    return held[0]


def _check_folder(state: Drive, folder: str, volume: Volume | None) -> bool:
    """Refuse to hide anything. True if /etc/fstab already mounts this volume there."""
    rows = [line.partition("#")[0].split() for line in clean(state.fstab).split("\n")]
    sources = [row[0].replace('"', "") for row in rows if len(row) > 1 and row[1].rstrip("/") == folder]
    mounts = volume.mounts if volume else ()
    if mounts and folder not in mounts:
        raise HostError(
            f"The data drive is in use on {' and '.join(mounts)}. Set dlbox_data_mount to that, or unmount it."
        )
    if sources and folder not in mounts and (not volume or sources != [f"UUID={volume.uuid}"]):
        raise HostError(f"/etc/fstab already mounts {sources[0]} on {folder}. Choose another dlbox_data_mount.")
    if state.folder_in_use and folder not in mounts:
        raise HostError(f"{folder} is not empty, and a mount would hide its files. Choose another dlbox_data_mount.")
    return bool(sources)


def _format(disk: str, partition: bool) -> Change:
    # It looks again at the last moment. sfdisk and mkfs also refuse a device that anything has open for itself.
    table = f"""
blank "$disk" || {{ echo "error: $disk is no longer blank"; exit 1; }}
printf 'label: gpt\\nname={_PARTITION}, type=L\\n' | sfdisk --wipe never --wipe-partitions never "$disk"
"""
    return Change(
        f"partition and format {disk}",
        f"""{BLANK}disk=$(realpath -e {quote(disk)})
{table if partition else ""}
partx -u "$disk" || true
for attempt in $(seq 50); do
    part=$(lsblk -nrpo NAME "$disk" | sed -n 2p); [ ! -b "$part" ] || break; sleep 0.2
done
blank "$part" || {{ echo "error: the new partition of $disk is missing, or not blank"; exit 1; }}
mkfs.ext4 -q -m 0 -L data "$part" </dev/null
# Everyone may make a folder there, as in /tmp.
debugfs -w -R 'set_inode_field / mode 041777' "$part"
""",
    )

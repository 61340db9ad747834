"""Format a blank disk, and mount it. A disk that holds anything is never written to."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from dlbox import paths
from dlbox.configuration.marks import owned
from dlbox.errors import HostError
from dlbox.records.drive import Drive, Volume
from dlbox.records.reads import Extra, Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, File, Later
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Step
from dlbox.text import with_last_line_ended
from dlbox.unknown import required

_MOUNTABLE = ("ext2", "ext3", "ext4", "xfs", "btrfs")
_PARTITION = "dlbox-data"


def _declare(host: Context) -> Iterator[Declared]:
    machine, disk, folder = host.machine, host.settings.data_drive, host.settings.data_mount
    if not disk:
        return
    drive = required(machine.drive)
    if not drive.volumes:
        raise HostError(f"dlbox_data_drive is {disk}, but there is no such disk. See `ls -l /dev/disk/by-id`.")
    folder = drive.folder or folder
    whole, *parts = drive.volumes
    fresh = whole.blank and not parts and whole.kind in ("disk", "loop")
    # A power cut between partitioning and formatting leaves dlbox's own partition, still blank.
    unfinished = len(parts) == 1 and parts[0].label == _PARTITION and parts[0].blank
    if whole.blank and not fresh:
        raise HostError(f"{disk} is blank, but dlbox formats only whole disks. Make a filesystem on it, and run again.")
    listing, mounting = f"list {folder} in {paths.FSTAB}", f"mount {folder}"
    if fresh or unfinished:
        _is_listed(drive, folder, None)  # for its refusals, which must come before the disk is written to
        yield from apt.require(host, "fdisk", "e2fsprogs")
        script = Script("change/format", disk=disk, label=_PARTITION, partition=fresh)
        yield Action("format", f"partition and format {disk}", script, once=True, irreversible=True)
        yield from (Later(listing, f"{disk} has no filesystem, though it was formatted."), Later(mounting))
        return
    volume = _filesystem(drive, disk)
    if not _is_listed(drive, folder, volume):
        table = machine.files[paths.FSTAB].content if paths.FSTAB in machine.files else b""
        field = re.sub(r"[\s\\#]", lambda found: f"\\{ord(found[0]):03o}", folder, flags=re.ASCII)
        line = f"UUID={volume.uuid} {field} {volume.content} defaults,nofail,x-systemd.device-timeout=10 0 2\n"
        yield File(paths.FSTAB, with_last_line_ended(table) + line.encode(), description=listing)
    yield from _waiting_services(drive, folder)
    yield Action(
        "mount", mounting, Script("change/mount", folder=folder), due=folder not in volume.mounts, irreversible=True
    )


def _filesystem(drive: Drive, disk: str) -> Volume:
    """The one filesystem that can be mounted from a disk that is not blank. Any other content is refused."""
    held = [volume for volume in drive.volumes if volume.content]
    if len(held) != 1 or held[0].content not in _MOUNTABLE or not re.fullmatch(r"[\w-]+", held[0].uuid or ""):
        seen = (
            ", ".join(f"{one.content} on {one.device}" for one in held) or "a partition table or data of no known kind"
        )
        raise HostError(
            f"{disk} is not blank: it holds {seen}. dlbox never formats such a disk. Name a partition with a Linux "
            "filesystem to have that mounted. If nothing on it is needed, run wipefs -a and zero its first 4 MiB."
        )
    return held[0]


def _is_listed(drive: Drive, folder: str, volume: Volume | None) -> bool:
    """
    Whether /etc/fstab already mounts this volume there. It refuses a mount that would hide anything, and a table by
    which the next boot would mount something else there, or this volume elsewhere.
    """
    mounts, table = volume.mounts if volume else (), drive.fstab
    its_own = [entry for entry in table if volume and entry.device in volume.names]
    there = [entry for entry in table if entry.folder == folder]
    if mounts and folder not in mounts:
        raise HostError(
            f"The data drive is in use on {' and '.join(mounts)}. Set dlbox_data_mount to that, or unmount it."
        )
    if other := next((entry for entry in there if entry not in its_own), None):
        raise HostError(
            f"{paths.FSTAB} already mounts {other.source} on {folder}. Remove that line, or choose another "
            "dlbox_data_mount."
        )
    if its_own and not there:
        raise HostError(
            f"{paths.FSTAB} mounts the data drive on {its_own[0].folder}. Set dlbox_data_mount to that, or remove "
            "that line."
        )
    if any("noauto" in entry.options and "x-systemd.automount" not in entry.options for entry in there):
        raise HostError(f"{paths.FSTAB} has noauto for {folder}, so a boot would not mount it. Remove that option.")
    if drive.folder_in_use and folder not in mounts:
        raise HostError(f"{folder} is not empty, and a mount would hide its files. Choose another dlbox_data_mount.")
    return bool(there)


def _waiting_services(drive: Drive, folder: str) -> Iterator[File]:
    """
    Have each service that keeps its data on the drive wait for the mount. With nofail the boot does not wait, and the
    service would write beneath the mount point, on the root disk.
    """
    quoted = folder.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    for service, place in drive.service_folders.items():
        path = f"{paths.UNITS}/{service}.service.d/dlbox-data-drive.conf"
        if PurePosixPath(place).is_relative_to(folder):
            text = f'[Unit]\nRequiresMountsFor="{quoted}"\n'
            yield File(path, owned(text), description=f"have {service} wait for {folder}")
        elif place:
            yield File(path, None)


_READS = Reads(files=(paths.FSTAB, f"{paths.UNITS}/*.service.d/dlbox-*"), extras=(Extra.DRIVE,))
STEP = Step("data_drive", "data drive", _declare, wanted=lambda asked: asked.data_drive, reads=_READS)

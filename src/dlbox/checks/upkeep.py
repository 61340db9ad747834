"""What has run out or is running out: the support of the OS and the driver, updates that are on hold, and disks."""

import shlex
from collections.abc import Iterator

from dlbox import catalog
from dlbox.catalog import support
from dlbox.checks import Finding
from dlbox.plan import driver_packages, vendors
from dlbox.plan.cards import Cards
from dlbox.records.machine import Machine
from dlbox.records.system import Filesystem, Os
from dlbox.text import several, size
from dlbox.unknown import required

# A disk is full when less than both of these is left.
_LEAST_SHARE, _LEAST_BYTES = 0.02, 10**10


def end_of_support(system: Os) -> str | None:
    return system.support_end or support.end_of_os(system.name)


def system(machine: Machine) -> Iterator[Finding]:
    if not support.is_past(month := end_of_support(machine.os)):
        return
    has_pro = any("esm.ubuntu.com" in one.uri for one in machine.sources)
    message = f"The standard support of {machine.os.title or machine.os.name} ended in {month}."
    fix = "Upgrade it."
    if following := catalog.release_after(machine.os.name):
        fix += f" `dlbox plan --os {following.name}` shows what that would mean."
    yield Finding("os-unsupported", "info" if has_pro else "warning", message, fix)


def driver_branch(machine: Machine, cards: Cards) -> Iterator[Finding]:
    present = driver_packages.installed(machine)
    if not present or not (promise := support.of_branch(present.branch)).has_ended:
        return
    message = f"Driver {present.version} is of branch {present.branch}, for which {promise}."
    if vendor := vendors.owner(machine):
        yield Finding("driver-unsupported", "info", message, f"A newer one must come from {vendor}.")
    elif machine.os.id == "debian" and present.source == "distro":
        yield Finding(
            "driver-unsupported", "info", message, "Debian still ships it. dlbox_driver can name a newer one."
        )
    elif not (branches := [one for one in support.promised_branches() if not cards.driver_problem(one)]):
        yield Finding("driver-unsupported", "info", message, "No branch that has support runs these cards.")
    else:
        yield Finding(
            "driver-unsupported", "warning", message, f"Move to branch {branches[0]} or later, as with dlbox_driver."
        )


def holds(machine: Machine) -> Iterator[Finding]:
    if held := driver_packages.on_hold(machine):
        message = f"Someone has put {several(held)} on hold, which keeps security fixes from the driver or the kernel."
        yield Finding(
            "packages-held", "warning", message, f"If they agree, run `sudo apt-mark unhold {' '.join(held)}`."
        )


def _is_full(disk: Filesystem) -> bool:
    return disk.is_out_of_inodes or disk.free_bytes < min(_LEAST_SHARE * disk.size_bytes, _LEAST_BYTES)


def disks(machine: Machine) -> Iterator[Finding]:
    for disk in filter(_is_full, required(machine.filesystems)):
        left = "no inodes left" if disk.is_out_of_inodes else f"{size(disk.free_bytes)} left of {size(disk.size_bytes)}"
        message = f"{disk.mount} has {left}, so jobs may fail to save their work."
        fix = f"Make room there. `sudo du -xh --max-depth=2 {shlex.quote(disk.mount)}` shows what takes it."
        yield Finding("disk-full", "warning", message, fix)

"""Check each finding's fix against the host, and reword one that cannot work there. All advice passes through here."""

from collections.abc import Iterable
from dataclasses import replace

from dlbox.checks import Deploy, Finding, Fix, Restart, TakeUpdate
from dlbox.plan import driver_packages
from dlbox.records.driver import DriverState, Kernel
from dlbox.records.machine import Machine
from dlbox.unknown import attempt, if_known


def checked(findings: Iterable[Finding], machine: Machine, instead_of_deploy: str | None = None) -> list[Finding]:
    """The findings with fixes that hold here. `instead_of_deploy` is for a host where a deploy is known not to help."""
    return [replace(one, fix=_checked(one.fix, machine, instead_of_deploy)) for one in findings]


def _checked(fix: Fix, machine: Machine, instead_of_deploy: str | None) -> Fix:
    match fix:
        case Deploy(first=warning) if instead_of_deploy:
            return f"{warning} {instead_of_deploy}".strip()
        case Restart():
            danger = attempt(lambda: next_boot_danger(machine.driver, has_cards=bool(machine.cards)))
            if danger is not None:
                return f"Do not reboot yet: {danger}. Once that is mended: {fix.words[0].lower()}{fix.words[1:]}"
        case TakeUpdate():
            if held := " ".join(if_known(lambda: driver_packages.on_hold(machine)) or ()):
                return f"Someone has put packages on hold. If they agree, run `sudo apt-mark unhold {held}`. {fix}"
    return fix


def lacks_initramfs(state: DriverState, kernel: Kernel) -> bool:
    """Whether a kernel has no initramfs while another has one. Some systems boot without, or name it otherwise."""
    return not kernel.initramfs_mb and any(other.initramfs_mb for other in state.kernels)


def next_boot_danger(state: DriverState, *, has_cards: bool) -> str | None:
    """Why the kernel that boots next would not start, or would have no working driver."""
    kernel = state.booting_kernel
    if not kernel:
        return None
    if lacks_initramfs(state, kernel):
        return f"kernel {kernel.release} has no initramfs, so it would not start"
    if not (has_cards and state.library):
        return None
    if not kernel.module or kernel.module.version not in (None, state.library):
        return "the next boot would have no driver"
    if kernel.initramfs_stale:
        return "the next boot would load an older driver from its initramfs"
    return f"the initramfs of {kernel.release} cannot be read" if kernel.initramfs_unreadable else None

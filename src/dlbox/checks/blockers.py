"""Reasons to refuse a host before touching it, even though a stack was found."""

from collections import Counter
from collections.abc import Collection, Iterator

from dlbox.checks import DEPLOY, Finding, Fix, Severity
from dlbox.checks import driver as driver_checks
from dlbox.checks.advice import next_boot_danger
from dlbox.checks.in_use import jobs_on
from dlbox.plan import presence
from dlbox.plan.driver_packages import installed, on_hold
from dlbox.plan.stack import DriverChoice, Stack
from dlbox.plan.toolkit import is_spread
from dlbox.records.machine import Machine

STEPS = ("driver", "toolkit", "cudnn", "frameworks")
# Rounded up from real installs.
CUDNN_MB, VENV_MB = 1300, 6500


def swaps_libraries(machine: Machine, driver: DriverChoice) -> bool:
    """Whether this driver replaces the installed libraries. Only building a module disturbs no job."""
    old = installed(machine)
    return driver.version != machine.driver.library or bool(old and old.kind != driver.kind)


def needs_idle(machine: Machine, driver: DriverChoice) -> bool:
    return driver.update or swaps_libraries(machine, driver)


def driver_change(machine: Machine, stack: Stack) -> Iterator[Finding]:
    """Why the host cannot be given the stack's driver now."""
    state, driver = machine.driver, stack.driver
    if not driver.hands_off:
        yield from _secure_boot(machine, stack)
    if presence.has_driver(machine, driver):
        return
    if not state.kernels:
        yield Finding(
            "no-kernel",
            "error",
            "There is no kernel in /boot to build the driver for.",
            "If this is a container, install the driver on its host.",
        )
    held = " ".join(on_hold(machine, with_kernel=bool(driver.kernels)))
    if held and needs_idle(machine, driver):
        message = f"The driver must change to {driver.version}, but someone has put these on hold: {held}."
        yield Finding("driver-held", "error", message, f"If they agree, run `sudo apt-mark unhold {held}`.")
    if needs_idle(machine, driver) and (jobs := jobs_on(machine)):
        users = f"a GPU is in use by {jobs}."
        message = (
            f"The driver must change to {driver.version}, but {users} "
            "New libraries would not work with the loaded module."
            if swaps_libraries(machine, driver)
            else f"The kernel and the driver are updated only on an idle host, and {users}"
        )
        yield Finding("gpu-busy", "error", message, "Run again when those jobs have finished.")


def _secure_boot(machine: Machine, stack: Stack) -> Iterator[Finding]:
    state, driver = machine.driver, stack.driver
    if not machine.firmware.secure_boot or driver.signed or state.dkms_key_enrolled:
        return
    # A key that the running kernel has accepted is enrolled, whoever made it.
    signers = {kernel.release: kernel.module.signer for kernel in state.kernels if kernel.module}
    running_signer = signers.get(state.running_kernel or "")
    same_key = not state.next_kernel or signers.get(state.next_kernel.release) == running_signer
    if state.loaded and same_key and presence.has_driver(machine, driver):
        return
    key = "/var/lib/shim-signed/mok/MOK.der" if machine.os.id == "ubuntu" else "/var/lib/dkms/mok.pub"
    make = "update-secureboot-policy --new-key" if machine.os.id == "ubuntu" else "dkms generate_mok"
    yield Finding(
        "secure-boot-key",
        "error",
        f"Secure Boot is on and no DKMS key is enrolled, so the kernel would reject driver {driver.version}.",
        f"Someone at the console must run "
        f"`sudo apt install dkms mokutil && sudo {make} && sudo mokutil --import {key}`, "
        "reboot, and choose Enroll MOK. Then run again.",
    )


def reboot(machine: Machine, stack: Stack) -> Iterator[Finding]:
    """Why a reboot is unsafe. Every kernel that might boot needs a module that it accepts, and nouveau blocked."""
    state = machine.driver
    yield from _secure_boot(machine, stack)
    unsure = state.boot_entry and not state.chosen_kernel
    fix: Fix = f"GRUB is set to start entry {state.boot_entry}, which may be that kernel." if unsure else DEPLOY
    for kernel in state.kernels if unsure else filter(None, [state.booting_kernel]):
        yield from driver_checks.module_for(machine, kernel, fix)
        if stack.driver.managed:
            yield from driver_checks.blacklist(machine, kernel)
    if danger := next_boot_danger(state, has_cards=True):
        yield Finding("unsafe-reboot", "error", f"It is not rebooted, since {danger}.", DEPLOY)
    if not presence.has_driver(machine, stack.driver) or machine.dpkg_interrupted or not state.kernels:
        yield Finding("unsafe-reboot", "error", "The driver's packages are not whole, so it is not rebooted.", DEPLOY)


def boot_space(machine: Machine, severity: Severity) -> Iterator[Finding]:
    """Whether /boot has room for a new initramfs, which is written beside the old one."""
    disk = machine.disks.get("/boot")
    needed = max([20, *(1.1 * (kernel.initramfs_mb or 0) for kernel in machine.driver.kernels)])
    if disk and disk.free_gb * 1000 < needed:
        message = f"/boot has {disk.free_gb * 1000:.0f} MB free, and a new initramfs needs {needed:.0f} MB."
        yield Finding("boot-full", severity, message, "Remove old kernels: apt autoremove --purge.")


def disk_space(machine: Machine, stack: Stack, steps: Collection[str]) -> Iterator[Finding]:
    needed: Counter[str] = Counter()
    for folder, megabytes in _space_needed(machine, stack, steps):
        if disk := machine.disks.get(folder):
            needed[disk.mount] += megabytes
    for disk in {disk.mount: disk for disk in machine.disks.values()}.values():
        if needed[disk.mount] / 1000 > disk.free_gb:
            yield Finding(
                "disk-space",
                "error",
                f"{disk.mount} has {disk.free_gb:.1f} GB free, "
                f"and this run needs about {needed[disk.mount] / 1000:.1f} GB there.",
                "Free some space and run again.",
            )


def _space_needed(machine: Machine, stack: Stack, steps: Collection[str]) -> Iterator[tuple[str, int]]:
    """Megabytes by folder, rounded up from real installs. Downloads need room beside what they unpack to."""
    if "driver" in steps and not presence.has_driver(machine, stack.driver):
        yield from (("/usr", 1500), ("/var/cache", 500), ("/boot", 100))
        # A new kernel, and the copy that is kept of the old driver's packages.
        if any(release not in (one.release for one in machine.driver.kernels) for release in stack.driver.kernels):
            yield from (("/usr", 700), ("/boot", 100))
        if machine.driver.library:
            yield "/var/cache", 1500
    for toolkit in stack.toolkits if "toolkit" in steps else ():
        if presence.has_toolkit(machine, toolkit):
            continue
        if is_spread(toolkit):
            yield from (("/usr", 5500), ("/var/cache", 2000))
        else:
            yield from (("/usr/local", 8000), ("/var/cache", 4000))
    if "cudnn" in steps and stack.cudnn and not presence.cudnn_in(machine, stack.cudnn):
        yield from (("/usr" if stack.cudnn.source == "nvidia" else "/opt", CUDNN_MB), ("/var/cache", CUDNN_MB))
    for framework in stack.frameworks if "frameworks" in steps else ():
        if not presence.has_framework(machine, framework):
            yield "/opt", VENV_MB
            # On one filesystem uv links the venv's files to its cache.
            if machine.disks.get("/opt") != machine.disks.get("/var/cache"):
                yield "/var/cache", VENV_MB

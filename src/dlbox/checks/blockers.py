"""Reasons to refuse a host before touching it, even though a stack was found."""

from collections import Counter
from collections.abc import Collection, Iterator

from dlbox.checks import Finding
from dlbox.machine import Machine
from dlbox.plan.stack import Stack
from dlbox.plan.toolkit import is_spread


def driver_change(machine: Machine, stack: Stack) -> Iterator[Finding]:
    state, driver = machine.driver, stack.driver
    if not driver.install:
        return
    if not state.kernels:
        yield Finding(
            "no-kernel",
            "error",
            "There is no kernel in /boot to build the driver for.",
            "If this is a container, install the driver on its host.",
        )
    if state.jobs and (driver.remove or driver.version != state.library):
        yield Finding(
            "gpu-busy",
            "error",
            f"The driver must change to {driver.version}, but a GPU is in use by {', '.join(state.jobs[:5])}. "
            "New libraries would not work with the loaded module.",
            "Run again when those jobs have finished.",
        )
    if machine.firmware.secure_boot and not driver.signed and not state.dkms_key_enrolled:
        key = "/var/lib/shim-signed/mok/MOK.der" if machine.os.id == "ubuntu" else "/var/lib/dkms/mok.pub"
        make = "update-secureboot-policy --new-key" if machine.os.id == "ubuntu" else "dkms generate_mok"
        yield Finding(
            "secure-boot-key",
            "error",
            f"Secure Boot is on and no DKMS key is enrolled, so the kernel would reject driver {driver.version}.",
            f"Someone at the console must run `apt install dkms mokutil && {make} && mokutil --import {key}`, "
            "reboot, and choose Enroll MOK. Then run again.",
        )


def disk_space(machine: Machine, stack: Stack, steps: Collection[str]) -> Iterator[Finding]:
    needed: Counter[str] = Counter()
    for folder, megabytes in _needs(machine, stack, steps):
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


def _needs(machine: Machine, stack: Stack, steps: Collection[str]) -> Iterator[tuple[str, int]]:
    """Megabytes by folder, rounded up from real installs. Downloads need room beside what they unpack to."""
    if "driver" in steps and stack.driver.install:
        yield from (("/usr", 1500), ("/var/cache", 500), ("/boot", 100))
    for toolkit in stack.toolkits if "toolkit" in steps else ():
        if toolkit.install:
            yield from (
                (("/usr", 5500), ("/var/cache", 2000))
                if is_spread(toolkit)
                else (("/usr/local", 8000), ("/var/cache", 4000))
            )
    if "cudnn" in steps and stack.cudnn and not stack.cudnn.adopted:
        yield from (("/usr" if stack.cudnn.source == "nvidia" else "/opt", 1300), ("/var/cache", 1300))
    for framework in stack.frameworks if "frameworks" in steps else ():
        if not framework.adopted:
            yield "/opt", 6500
            # On one filesystem uv links the venv's files to its cache.
            if machine.disks.get("/opt") != machine.disks.get("/var/cache"):
                yield "/var/cache", 6500

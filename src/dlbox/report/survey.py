"""What a host has, whoever put it there."""

from collections.abc import Callable
from functools import partial

from dlbox.catalog import support
from dlbox.checks.upkeep import end_of_support
from dlbox.plan import driver_packages, vendors
from dlbox.records.machine import Machine
from dlbox.text import several, size
from dlbox.unknown import Unknown, attempt, required


def of(machine: Machine) -> dict[str, str]:
    parts: dict[str, Callable[[Machine], str]] = {
        "OS": _system,
        "Kernel": _kernel,
        "Driver": _driver,
        "CUDA": _toolkits,
        "cuDNN": cudnns,
        "Holds": _holds,
        "Disks": _disks,
    }
    found = {title: attempt(partial(describe, machine)) for title, describe in parts.items()}
    return {title: "not known" if isinstance(one, Unknown) else one or "none" for title, one in found.items()}


def _system(machine: Machine) -> str:
    month = end_of_support(machine.os)
    ending = (
        f"support {'ended in' if support.is_past(month) else 'until'} {month}" if month else "end of support not known"
    )
    return f"{machine.os.title or machine.os.name} on {machine.os.arch}, {ending}"


def _kernel(machine: Machine) -> str:
    running, booting = machine.driver.running_kernel, machine.driver.booting_kernel
    if booting and booting.release != running:
        return f"{running}, and {booting.release} at the next boot"
    return running or "not known"


def _driver(machine: Machine) -> str:
    if not (present := driver_packages.installed(machine)):
        return ""
    sources = {"distro": "from the distribution", "nvidia": "from NVIDIA's repository", "unmanaged": "not from apt"}
    origin = f"owned by {vendor}" if (vendor := vendors.owner(machine)) else sources[present.source]
    return f"{present.version} {present.flavour}, {origin}; {support.of_branch(present.branch)}"


def _toolkits(machine: Machine) -> str:
    state = machine.cuda
    return "; ".join(
        f"{one.version} in {one.path}" + (" (the default)" if one.path == state.default else "")
        for one in state.toolkits
    )


def cudnns(machine: Machine) -> str:
    return "; ".join(
        f"{one.version}{f' for CUDA {one.cuda}' if one.cuda else ''} in {one.home}" for one in machine.cudnn.installs
    )


def _holds(machine: Machine) -> str:
    held = sorted(name for name, one in machine.packages.items() if one.held)
    peoples = map(str, required(machine.usage.holds).in_force)
    return "; ".join([*([f"apt holds {several(held, 12)}"] if held else []), *peoples])


def _disks(machine: Machine) -> str:
    disks = required(machine.filesystems)
    return "; ".join(f"{one.mount} has {size(one.free_bytes)} free of {size(one.size_bytes)}" for one in disks)

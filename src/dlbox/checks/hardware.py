"""Cards, links and firmware. dlbox can mend none of these."""

import re
from collections.abc import Iterator, Mapping

from dlbox.checks import Finding, Fix, Restart, kernel_log, links, live
from dlbox.records.hardware import Fault
from dlbox.records.machine import Machine
from dlbox.settings import Settings

_FIRMWARE = "Turn on Above 4G Decoding and Resizable BAR, and turn off CSM, in the BIOS."


def judge(machine: Machine, settings: Settings, *, skip_links: frozenset[str] = frozenset()) -> Iterator[Finding]:
    """The findings about the hardware. `skip_links` are cards whose links the benchmark has judged under load."""
    names = machine.gpu_names
    dead = _dead(machine)
    yield from faults(machine)
    for gpu in machine.gpus:
        if gpu not in machine.cards:
            yield Finding("passthrough", "info", f"The {gpu} is bound to {gpu.driver}.", "dlbox leaves it alone.")
    for device in machine.pcie:
        name = names.get(device.address, f"NVMe drive at {device.address.removeprefix('0000:')}")
        if device.address not in skip_links | dead and links.carries_data(machine, device.address):
            yield from links.judge(name, links.links(device), speed_counts=device.kind == "nvme")
        if device.kind == "gpu" and device.behind_chipset:
            message = f"The {name} is behind the chipset, and shares its link to the CPU with disks and the network."
            yield Finding("behind-chipset", "warning", message, "Move it to a slot that is wired to the CPU.")
    yield from count(machine, settings)
    if least := settings.min_bios:
        found = machine.firmware.date if re.fullmatch(r"\d{4}-\d\d-\d\d", least) else machine.firmware.version
        if found is None or _order(found) < _order(least):
            message = f"dlbox_min_bios is {least}, and this BIOS is {found or 'unknown'}."
            yield Finding(
                "bios-old", "error" if found else "warning", message, "Update it from the board maker's site."
            )


def count(machine: Machine, settings: Settings) -> Iterator[Finding]:
    if settings.expect_gpus is not None and len(machine.gpus) != settings.expect_gpus:
        yield Finding(
            "gpu-count",
            "error" if len(machine.gpus) < settings.expect_gpus else "warning",
            f"dlbox_expect_gpus is {settings.expect_gpus}, and the bus shows {len(machine.gpus)}.",
            "Check each card's seat and power cables, or correct the inventory.",
        )


def _dead(machine: Machine) -> set[str]:
    return {fault.address for fault in machine.faults if fault.kind in ("off-bus", "no-bar")}


def faults(machine: Machine) -> Iterator[Finding]:
    names = machine.gpu_names
    for fault in machine.faults:
        if fault.kind != "unseen" or fault.address not in _dead(machine):
            yield _fault(machine, fault, names.get(fault.address, f"card at {fault.address}"))


def _fault(machine: Machine, fault: Fault, name: str) -> Finding:
    fix: Fix
    if fault.kind == "off-bus":
        fix = Restart(
            "Power the host off and on. If it happens again, check its power cables, its riser and its cooling."
        )
        return Finding("gpu-off-bus", "error", f"The {name} has fallen off the bus.", fix)
    if fault.kind == "no-bar":
        return Finding("gpu-no-bar", "error", f"The firmware gave the {name} no address space (BAR).", _FIRMWARE)
    message = f"The driver is loaded, but nvidia-smi does not list the {name}."
    if line := kernel_log.lost_firmware(machine):
        return Finding("gpu-unseen", "error", f"{message} Its firmware did not load.{line}", live.firmware_fix(machine))
    fix = f"If the driver fits it, check its power. {_FIRMWARE}"
    if kernel_log.quote(machine, kernel_log.NO_POWER, fault.address):
        fix = Restart("Power the host off, and connect all of that card's power cables.")
    elif kernel_log.grave_xids(machine, fault.address):
        fix = "See the finding about that Xid."
    return Finding(
        "gpu-unseen", "error", message + kernel_log.trouble(machine, fault.address) + live.options(machine), fix
    )


def _order(version: str) -> list[tuple[int, str]]:
    """A key that sorts BIOS versions: F9 comes before F22, and 0804 is 804."""
    parts = re.findall(r"[0-9]{1,12}|[a-z]+", version.lower().strip().removeprefix("v"))
    return [(int(part), "") if part.isdigit() else (-1, part) for part in parts]


def across_boards(fleet: Mapping[str, Machine]) -> Iterator[tuple[str, Finding]]:
    """Each host whose BIOS is older than another's on the same board, with the finding."""
    boards: dict[object, dict[str, str]] = {}
    for host, machine in fleet.items():
        if machine.firmware.board and machine.firmware.version:
            boards.setdefault((machine.firmware.board_vendor, machine.firmware.board), {})[host] = (
                machine.firmware.version
            )
    for hosts in boards.values():
        newest = max(hosts, key=lambda host: _order(hosts[host]))
        for host, version in hosts.items():
            if _order(version) < _order(hosts[newest]):
                message = f"Its BIOS is {version}, and {newest} has {hosts[newest]} on the same board."
                yield host, Finding("bios-differs", "warning", message, "Update it, so that the two behave alike.")

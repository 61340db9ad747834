"""What a card's and a link's own counters say. Reading them puts no load on a card, so busy ones are judged too."""

import re
from collections.abc import Iterator

from dlbox.checks import Finding, Restart, kernel_log
from dlbox.durations import in_words
from dlbox.records.health import CardState
from dlbox.records.machine import Machine
from dlbox.unknown import required

# A sound link has a few corrected errors or replays in weeks, and a bad riser thousands in an hour.
_MANY_ERRORS = 1000
_SLOWED_SECONDS, _EASED_SECONDS = 60, 3600
_HOT_C = 80
_SLOWDOWNS = {
    "hw_therm_slowdown": ("heat", "Clean its fans and filters, and leave a slot free between cards."),
    "hw_power_brake": ("the power supply", "Check the supply's rating and the cables, or set dlbox_power_limit."),
}
# Intel's fix for the desktop Raptor Lake processors, which age and then compute wrongly at too high a voltage.
_RAPTOR_LAKE, _FIXED_MICROCODE = r"i[579]-1[34]\d00(K|KF|KS|F)?\b", 0x12B


def judge(machine: Machine) -> Iterator[Finding]:
    names = machine.gpu_names
    for card in machine.smi.cards:
        yield from _memory(card, names.get(card.address, "card"))
        yield from _running(machine, card, names.get(card.address, "card"))
    for port in machine.ports:
        if port.uncorrected_errors or port.corrected_errors >= _MANY_ERRORS:
            message = (
                f"The link at {port.address} has had {port.corrected_errors} corrected and "
                f"{port.uncorrected_errors} uncorrected errors since the last boot."
            )
            yield Finding("pcie-errors", "warning", message, "Reseat the card, replace any riser, or turn off ASPM.")
    yield from _iommu(machine)
    cpu = machine.cpu
    if cpu.model == 0xB7 and re.search(_RAPTOR_LAKE, cpu.name or "") and 1 < (cpu.microcode or 0) < _FIXED_MICROCODE:
        message = f"The {cpu.name} has microcode {cpu.microcode:#x}, with which it degrades and crashes jobs at random."
        fix = (
            f"Update the BIOS to one with microcode {_FIXED_MICROCODE:#x} or later. If crashes go on, replace the CPU."
        )
        yield Finding("cpu-microcode", "warning", message, fix)


def _memory(card: CardState, name: str) -> Iterator[Finding]:
    if card.remap_failed:
        message = f"The {name} has bad memory that it could not set aside."
        yield Finding("memory-rows", "error", message, "Have the card replaced.")
    elif card.remap_pending:
        message = f"The {name} has found bad memory, and uses it until it is reset."
        yield Finding("memory-rows", "warning", message, Restart("Restart the host when it is idle."))
    elif card.remapped_rows:
        message = f"The {name} has set aside {card.remapped_rows} bad rows or pages of memory."
        yield Finding("memory-rows", "info", message, "Nothing is needed unless the number grows.")
    if card.uncorrected:
        message = f"The {name} has had {card.uncorrected} uncorrected memory errors since its driver loaded."
        yield Finding(
            "ecc-errors", "error", message, Restart("Restart the host. If they return, have the card replaced.")
        )
    if card.recovery:
        message = f"The driver says that the {name} needs this to recover: {card.recovery}."
        yield Finding("gpu-needs-reset", "error", message, Restart("Restart the host when its jobs have ended."))


def _running(machine: Machine, card: CardState, name: str) -> Iterator[Finding]:
    for counter, (cause, fix) in _SLOWDOWNS.items():
        if (seconds := card.slowed_seconds.get(counter, 0)) >= _SLOWED_SECONDS:
            message = f"The {name} has been slowed by {cause} for {in_words(int(seconds))} since its driver loaded."
            yield Finding("throttled", "warning", message, fix)
    if (seconds := card.slowed_seconds.get("sw_therm_slowdown", 0)) >= _EASED_SECONDS:
        message = (
            f"The {name} has lowered its clocks to stay cool for {in_words(int(seconds))} since its driver loaded."
        )
        yield Finding(
            "throttled", "info", message, f"Many cards do so under load. {_SLOWDOWNS['hw_therm_slowdown'][1]}"
        )
    if card.fan_percent == 0 and (card.temperature_c or 0) >= _HOT_C:
        message = f"The {name} is at {card.temperature_c} C, and its fan stands still."
        yield Finding("fan-stopped", "warning", message, "Check the fan, and any program that sets its speed.")
    if card.replays >= _MANY_ERRORS:
        message = f"The {name} has had to resend {card.replays} PCIe packets since its driver loaded."
        yield Finding("pcie-replays", "warning", message, "Reseat it, and replace any riser.")
    # A container, which has no kernel of its own, cannot see the processes of others.
    holders = required(machine.usage.holders)
    is_held = holders.gap is not None or any(card.address in one.cards and one.user for one in holders.jobs)
    # Older drivers count what they reserve for themselves as used.
    load, used = card.load_percent, card.memory_used_mib or 0
    is_in_use = ((load or 0) >= 90 and used >= 1024) or (load == 0 and used >= 2048)
    if is_in_use and machine.driver.kernels and not (card.memory_by_process or is_held):
        message = f"The {name} holds {used} MiB at {load}% load for no living process."
        fix = f"Reset it with `sudo nvidia-smi -r -i {card.address}`, or restart the host when it is idle."
        yield Finding("gpu-ghost", "warning", message, fix)


def peer_path(machine: Machine) -> str:
    """What stands between the cards, as a sentence, or nothing."""
    ports = machine.ports
    mode = next((port.iommu for port in ports if (port.iommu or "").startswith("DMA")), None)
    bridges = " and ".join(port.address for port in ports if port.redirects)
    parts = [mode and f"the IOMMU translates ({mode})", bridges and f"ACS is on at {bridges}"]
    return f"Between the cards, {' and '.join(filter(None, parts))}." if any(parts) else ""


def _iommu(machine: Machine) -> Iterator[Finding]:
    fix = "Boot with iommu=pt, or turn off the IOMMU and ACS in the BIOS."
    cards = "|".join(re.escape(gpu.address.removeprefix("0000:")) for gpu in machine.cards if gpu.address)
    if cards and (line := kernel_log.quote(machine, rf"(?=.*(IO_PAGE_FAULT|DMAR:)).*({cards})")):
        message = f"The IOMMU has blocked a card's transfers, so copies can lose data. {peer_path(machine)}"
        yield Finding("iommu-faults", "error" if len(machine.cards) > 1 else "warning", message.strip() + line, fix)
    elif len(machine.cards) > 1 and (path := peer_path(machine)):
        yield Finding(
            "iommu-on", "info", path, f"If jobs on several cards hang or lose data: {fix[0].lower()}{fix[1:]}"
        )

"""Signs of a card in trouble: from sysfs, the kernel's log and nvidia-smi."""

import re
from collections.abc import Iterator, Sequence

from dlbox.facts import kernel_log
from dlbox.facts.base import pci_address
from dlbox.facts.smi import SMI, parse_smi
from dlbox.records.hardware import Fault, Gpu
from dlbox.records.health import KernelLog
from dlbox.remote.probe import Probe, Readings
from dlbox.text import decode
from dlbox.unknown import Unknown

CARDS = Probe("card-health", "the cards' state on the bus")
_XID_OFF_BUS = 79


def faults(readings: Readings, gpus: Sequence[Gpu]) -> tuple[Fault, ...]:
    return tuple(dict.fromkeys(_faults(readings, gpus)))


def _faults(readings: Readings, gpus: Sequence[Gpu]) -> Iterator[Fault]:
    for address in re.findall(rb"devices/([0-9a-f:.]+)/config <==\n\xff\xff", readings.bytes(CARDS)):
        yield Fault(decode(address), "off-bus")
    for kind, address, bars in readings.rows(CARDS, 3):
        # A card needs its registers and a window on its memory. A 64-bit BAR leaves the next line empty.
        starts = bars.split()
        if kind == "bars" and len(starts) == 5 and sum(not re.fullmatch("0x0+", start) for start in starts) < 2:
            yield Fault(address, "no-bar")
    # A log that cannot be read has a finding of its own, and the bus shows most such cards anyway.
    logged = readings.parsed(kernel_log.kernel_log)
    logged = KernelLog() if isinstance(logged, Unknown) else logged
    yield from (Fault(one.address, "off-bus") for one in logged.xids if one.this_boot and one.number == _XID_OFF_BUS)
    log = "\n".join(logged.lines)
    for slot in re.findall(r"NVRM: GPU (?:at )?([0-9a-fA-F:.]+\.\d):? (?:GPU )?has fallen off the bus", log):
        if address := pci_address(slot):
            yield Fault(address, "off-bus")
    said = readings.text(SMI)
    smi = parse_smi(said)
    if smi.driver or "No devices were found" in said:
        listed = {gpu.address for gpu in smi.gpus}
        for gpu in gpus:
            if gpu.address and gpu.address not in listed and gpu.driver in (None, "nvidia"):
                yield Fault(gpu.address, "unseen")

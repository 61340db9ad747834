"""What the kernel has logged about the cards, in this boot and in earlier ones."""

import re

from dlbox.facts.base import integer, pci_address
from dlbox.records.health import KernelLog, Xid
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown

KERNEL_LOG = Probe("kernel-log", "the kernel's log")
_JOURNAL_TIMED_OUT = "nvidia: dlbox-journal-timed-out"
_XID = re.compile(r"NVRM: Xid \((?:PCI:)?([0-9a-fA-F:]+)(?:\.\d)?[^)]*\): (\d{1,4})\b", re.ASCII)


def _xids(readings: Readings) -> tuple[Xid, ...]:
    """
    The driver's error reports, by card, number and boot. For this boot, the ring buffer and the journal may each lack
    some, so the higher count is taken.
    """
    found: dict[tuple[str, int, bool], Xid] = {}
    for origin, count, age, line in readings.rows(KERNEL_LOG, 4):
        if (said := _XID.search(line)) and (address := pci_address(f"{said[1]}.0")):
            xid = Xid(address, int(said[2]), integer(count) or 1, integer(age), origin != "earlier", printable(line))
            key = (address, xid.number, xid.this_boot)
            found[key] = max(found.get(key, xid), xid, key=lambda one: one.count)
    return tuple(found.values())


def kernel_log(readings: Readings) -> KernelLog:
    lines = [printable(line) for *_, line in readings.rows(KERNEL_LOG, 4) if not _XID.search(line)]
    gap = Unknown("the kernel's log of earlier boots", Cause.TIMED_OUT) if _JOURNAL_TIMED_OUT in lines else None
    return KernelLog(_xids(readings), tuple(line for line in lines if line != _JOURNAL_TIMED_OUT), gap)

"""The rates that a card should reach, worked out from the card itself. A rate that cannot be told is None."""

import re

from dlbox import catalog
from dlbox.checks import links
from dlbox.records.machine import Machine
from dlbox.records.results import Card


def peak(machine: Machine, card: Card, name: str, *, least: bool = False) -> float | None:
    """The theoretical rate. Where the model leaves it in doubt, `least` gives the lower reading."""
    device = card["device"]
    if name == "memory":
        if any(gpu.address == card.address and catalog.shares_memory(gpu.pci_id) for gpu in machine.gpus):
            return None
        return 2 * (device.memory_clock_mhz or 0) * (device.bus_bits or 0) / 8000 or None
    if name in ("to_device", "to_host"):
        return links.bandwidth(machine, card) if links.carries_data(machine, card.address) else None
    table = catalog.table("rates")
    row = table["multiprocessors"].get(device.capability or "", {})
    if name == "fp32":
        operations = 2 * (card.cores or (device.sms or 0) * row.get("lanes", 0))
    elif re.search(table["unknown_tensor"], card.name or "", re.IGNORECASE):
        return None
    else:
        halved = least or "GeForce" in (card.name or "")
        each = (row.get("geforce") if halved else None) or row.get("tensor", 0)
        operations = (device.sms or 0) * each / (2 if name == "tf32" else 1)
    return operations * (device.clock_mhz or 0) / 1e6 or None

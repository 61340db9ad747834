"""PCIe links, hop by hop."""

import re

from dlbox.facts import pci
from dlbox.facts.base import ProbeFact
from dlbox.facts.bios import DMIDECODE, slots_of
from dlbox.facts.smi import SMI, parse_smi
from dlbox.records.hardware import Hop, PcieDevice
from dlbox.remote.probe import Readings

# Intel's chipsets have their ports at 00:1a to 00:1d. AMD's are switches with ids of their own.
_CHIPSET = re.compile(r"8086:\w+ 0000:00:1[a-d]\.\d|1022:(43\w\w|57a[34d]) \S+")


class PcieLanes(ProbeFact[tuple[PcieDevice, ...]]):
    """
    Every GPU and NVMe drive, with its `address`, `kind`, `slot`, `behind_chipset`, and the `hops` up to its root port.
    A hop has `width`, `max_width`, `speed` and `max_speed` in GT/s. An idle GPU lowers its link's speed, so judge that
    only under load. Firmware often gives junk addresses for slots, so `slot` is often unknown.

    .. code:: python

        for device in host.get_fact(PcieLanes):
            print(device.address, device.hops[0].width, "of", device.hops[0].max_width)
    """

    probes = (pci.SYSFS, pci.LSPCI, SMI, DMIDECODE)

    def parse(self, readings: Readings) -> tuple[PcieDevice, ...]:
        functions = pci.functions(readings)
        driver_links = {link.address: link for link in parse_smi(readings.text(SMI)).links}
        slots = {slot.address: slot.name for slot in slots_of(readings) or () if slot.in_use}
        devices = {address: PcieDevice(address, "gpu", (link,)) for address, link in driver_links.items()}
        for address, function in functions.items():
            if not function.kind:
                continue
            hops, chipset = [function.link], False
            # In a virtual machine only the driver can see the real link.
            if function.link == Hop(address):
                hops = [driver_links.get(address, function.link)]
            while function.parent in functions and len(hops) <= len(functions):
                function = functions[function.parent]
                hops.append(function.link)
                chipset |= bool(_CHIPSET.fullmatch(f"{function.pci_id} {function.link.address}"))
            slot = next((slots[hop.address] for hop in hops if hop.address in slots), None)
            devices[address] = PcieDevice(address, functions[address].kind or "", tuple(hops), slot, chipset)
        return tuple(devices[address] for address in sorted(devices))

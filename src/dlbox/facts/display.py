"""What X's settings say of the cards."""

import re

from dlbox.records.system import Display
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable

DISPLAY = Probe("display", "the settings of its screen")
# X writes an address in decimal, as PCI:BUS@DOMAIN:DEVICE:FUNCTION.
_BUS_ID = re.compile(r'busid\s+"(?:pci:)?(\d{1,3})(?:@(\d{1,5}))?:(\d{1,2}):(\d)"', re.ASCII)


def display(readings: Readings) -> Display:
    text, addresses, naming_nvidia = readings.text(DISPLAY), [], []
    is_device = False
    for file, line in re.findall(r"^(/[^:\n]+):\s*(.*)$", text, re.MULTILINE):
        file, line = printable(file), line.lower()
        if line.startswith(("section", "endsection")):
            is_device = bool(re.match(r'section\s+"device"', line))
        elif is_device and (found := _BUS_ID.match(line)):
            bus, domain, device, function = (int(part or 0) for part in found.groups())
            addresses.append((file, f"{domain:04x}:{bus:02x}:{device:02x}.{function}"))
        elif is_device and re.match(r'driver\s+"nvidia"', line):
            naming_nvidia.append(file)
    rows = readings.rows(DISPLAY, 2)
    devices = tuple(address for kind, address in rows if kind == "device")
    return Display(tuple(addresses), tuple(dict.fromkeys(naming_nvidia)), devices, ["has-driver", ""] in rows)

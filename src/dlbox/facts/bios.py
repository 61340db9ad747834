"""The firmware and the board."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime

from dlbox.facts.base import ProbeFact, known, pci_address
from dlbox.records.hardware import Firmware, Slot
from dlbox.remote.probe import Probe, Readings

DMI = Probe("dmi", "its firmware")
DMIDECODE = Probe("dmidecode", "its firmware's tables")
SECURE_BOOT = Probe("secure-boot", "whether Secure Boot is on")


class Bios(ProbeFact[Firmware]):
    """
    The firmware's `vendor`, `version` and ISO `date`, the `board_vendor`, `board` and `product`, and `secure_boot`.
    With dmidecode and root, `slots` has each one's `name`, `type`, `width` as wired, `in_use` and `address`.

    .. code:: python

        print(host.get_fact(Bios).version)
    """

    probes = (DMI, DMIDECODE, SECURE_BOOT)

    def parse(self, readings: Readings) -> Firmware:
        sysfs = {name: known(value) for name, value in readings.rows(DMI, 2)}
        records = _records(readings.text_if_known(DMIDECODE))

        def value(name: str, record_type: int, field: str) -> str | None:
            return sysfs.get(name) or known(records.get(record_type, [{}])[0].get(field))

        return Firmware(
            vendor=value("bios_vendor", 0, "Vendor"),
            version=value("bios_version", 0, "Version"),
            date=_date(value("bios_date", 0, "Release Date")),
            board_vendor=value("board_vendor", 2, "Manufacturer"),
            board=value("board_name", 2, "Product Name"),
            product=value("product_name", 1, "Product Name"),
            secure_boot={"0": False, "1": True}.get(readings.text(SECURE_BOOT).strip()),
            slots=slots_of(readings),
        )


def slots_of(readings: Readings) -> tuple[Slot, ...] | None:
    records = _records(readings.text_if_known(DMIDECODE))
    return _slots(records.get(9, [])) if records else None


def _records(text: str) -> dict[int, list[dict[str, str]]]:
    """dmidecode's records by DMI type, such as 9 for slots. Of a field that is repeated, the first value counts."""
    records: dict[int, list[dict[str, str]]] = {}
    for block in re.split(r"^Handle ", text, flags=re.MULTILINE)[1:]:
        if header := re.match(r"\w+, DMI type (\d{1,3})\b", block):
            fields = re.findall(r"^[ \t]*([^:\n]+):(.*)$", block, re.MULTILINE)
            records.setdefault(int(header[1]), []).append({name: value.strip() for name, value in fields[::-1]})
    return records


def _date(text: str | None) -> str | None:
    for layout in ("%m/%d/%Y", "%m/%d/%y"):
        try:
            return datetime.strptime(text or "", layout).date().isoformat()
        except ValueError:
            continue
    return None


def _slots(records: list[dict[str, str]]) -> tuple[Slot, ...]:
    slots = [_slot(record) for record in records]
    # Firmware that does not know a slot's address repeats one.
    count = Counter(slot.address for slot in slots)
    return tuple(slot if count[slot.address] == 1 else replace(slot, address=None) for slot in slots)


def _slot(record: dict[str, str]) -> Slot:
    kind = known(record.get("Type"))
    # The leading width is the wiring. The trailing one is only the connector's size.
    wired = re.match(r"x(\d{1,2}) ", kind or "") or re.match(r"(\d{1,2})x", record.get("Data Bus Width", ""))
    address = pci_address(record.get("Bus Address"))
    junk = not address or address[-7:] in ("00:00.0", "00:1f.7") or address[-7:-5] == "ff"
    return Slot(
        name=known(record.get("Designation")),
        type=re.sub(r"^x\d+ ", "", kind) if kind else None,
        width=int(wired[1]) if wired else None,
        in_use={"In Use": True, "Available": False}.get(record.get("Current Usage", "")),
        address=None if junk else address,
    )

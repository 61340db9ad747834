"""The PCI functions that matter, from sysfs, or from lspci where sysfs has no link data."""

import re
from dataclasses import dataclass, replace

from dlbox.facts.base import integer, known, number, pci_address
from dlbox.records.hardware import Hop
from dlbox.remote.probe import Probe, Readings

SYSFS = Probe("pci", "its PCI devices")
LSPCI = Probe("lspci", "what lspci says")


@dataclass(frozen=True)
class Function:
    link: Hop
    # "gpu" for NVIDIA's only, "nvme", or None for anything else.
    kind: str | None
    pci_id: str | None = None
    driver: str | None = None
    parent: str | None = None
    model: str | None = None


def functions(readings: Readings) -> dict[str, Function]:
    found = parse_lspci(readings.text(LSPCI))
    for path, driver, pci_class, vendor, device, *link in readings.rows(SYSFS, 9):
        above, _, name = path.rpartition("/")
        if address := pci_address(name):
            pci_id = f"{vendor[2:]}:{device[2:]}"
            is_gpu = vendor == "0x10de" and pci_class.startswith(("0x0300", "0x0302"))
            hop = _hop(address, *link)
            found[address] = Function(
                link=found[address].link if address in found and hop == Hop(address) else hop,
                kind=_kind(is_gpu=is_gpu, is_nvme=pci_class == "0x010802"),
                pci_id=pci_id if re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{4}", pci_id) else None,
                driver=known(driver),
                parent=pci_address(above.rpartition("/")[2]),
            )
    return dict(sorted(found.items()))


def _kind(*, is_gpu: bool, is_nvme: bool) -> str | None:
    if is_gpu:
        return "gpu"
    return "nvme" if is_nvme else None


def _hop(address: str, *link: str | None) -> Hop:
    # A link that is down, or a virtual one, reads as width 0, 63 or 255.
    width, max_width = (lanes if lanes and lanes <= 32 else None for lanes in map(integer, link[:2]))
    return Hop(address, width, max_width, number(link[2]), number(link[3]))


def parse_lspci(text: str) -> dict[str, Function]:
    """The functions by address, from the output of `lspci -v` or `-vv`, with or without -D and -nn."""
    found: dict[str, Function] = {}
    bridge_to_bus = {}
    for block in re.split(r"\n(?=\S)", text):
        name, _, title = block.strip().partition("\n")[0].partition(" ")
        address = pci_address(name)
        if not address:
            continue
        is_gpu = re.match(r"(VGA compatible|3D) controller[^:]*: NVIDIA", title)
        device = _find(r"\[10de:([0-9a-f]{4})\]", title) or _find(r"NVIDIA Corporation Device (\w{4})\b", title)
        found[address] = Function(
            link=_hop(
                address,
                *(_find(rf"{line}:.*Width x(\d+)", block) for line in ("LnkSta", "LnkCap")),
                *(_find(rf"{line}:.*Speed ([\d.]+)GT", block) for line in ("LnkSta", "LnkCap")),
            ),
            kind=_kind(is_gpu=bool(is_gpu), is_nvme=title.startswith("Non-Volatile memory")),
            pci_id=f"10de:{device}" if device else None,
            driver=_find(r"Kernel driver in use:\s*(\S+)", block),
            model=_find(r"NVIDIA Corporation \w+ \[(?!10de:)([^]]+)\]", title),
        )
        # An unconfigured bridge reports bus 00, which would put it above itself.
        if (bus := _find(r"Bus:.*secondary=([0-9a-f]{2})", block)) and bus > address[-7:-5]:
            bridge_to_bus[f"{address[:-7]}{bus}"] = address
    return {address: replace(one, parent=bridge_to_bus.get(address[:-5])) for address, one in found.items()}


def _find(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return known(found[1]) if found else None

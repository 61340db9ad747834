"""What nvidia-smi says, when it works."""

import re
from dataclasses import dataclass
from functools import lru_cache
from xml.etree import ElementTree

from dlbox import versions
from dlbox.facts.base import Probe, integer, known, number, pci_address
from dlbox.machine import Gpu, Hop

SMI = Probe("nvidia-smi", "command -v nvidia-smi >/dev/null && timeout -k 2 30 nvidia-smi -q -x")
_SPEEDS = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0, 6: 64.0}


@dataclass(frozen=True)
class Smi:
    driver: str | None = None
    gpus: tuple[Gpu, ...] = ()
    links: tuple[Hop, ...] = ()
    busy: frozenset[str] = frozenset()


@lru_cache(maxsize=1)  # several facts of one snapshot ask
def parse_smi(text: str) -> Smi:
    """`nvidia-smi -q`, as XML or as text. An error message gives an empty answer."""
    start, end = text.find("<nvidia_smi_log>"), text.rfind("</nvidia_smi_log>")
    try:
        root = ElementTree.fromstring(f"{text[start:end]}</nvidia_smi_log>") if start >= 0 else _as_tree(text)
    except ElementTree.ParseError:
        return Smi()
    gpus, links, busy = [], [], set()
    for node in root.findall("gpu"):
        if address := pci_address(node.get("id")):
            gpus.append(_gpu(address, node))
            links.append(_link(address, node))
            # A desktop's programs are "G" or "C+G".
            if any((kind.text or "").strip() in ("C", "M", "M+C") for kind in node.findall("processes//type")):
                busy.add(address)
    driver = versions.upstream(_first(root, "kmd_version", "driver_version") or "")
    return Smi(driver or None, tuple(gpus), tuple(links), frozenset(busy))


def _first(node: ElementTree.Element, *places: str) -> str | None:
    return next(filter(None, (known(node.findtext(place)) for place in places)), None)


def _gpu(address: str, node: ElementTree.Element) -> Gpu:
    ids = re.fullmatch(r"(?:0x)?([0-9a-f]{4})10de", (_first(node, "pci/pci_device_id", "pci/device_id") or "").lower())
    return Gpu(
        address=address,
        pci_id=f"10de:{ids[1]}" if ids else None,
        model=_first(node, "product_name"),
        driver="nvidia",
        memory_mib=integer(_first(node, "fb_memory_usage/total")),
        uuid=_first(node, "uuid", "gpu_uuid"),
        vbios=_first(node, "vbios_version"),
        power_limit_w=number(_first(node, "gpu_power_readings//current_power_limit", "power_readings/power_limit")),
    )


def _link(address: str, node: ElementTree.Element) -> Hop:
    def value(xml: str, text: str) -> int | None:
        return integer(_first(node, f"pci/pci_gpu_link_info/{xml}", f"pci/gpu_link_info/{text}"))

    most = value("pcie_gen/max_device_link_gen", "pcie_generation/device_max")
    return Hop(
        address,
        width=value("link_widths/current_link_width", "link_width/current"),
        max_width=value("link_widths/max_link_width", "link_width/max"),
        speed=_SPEEDS.get(value("pcie_gen/current_link_gen", "pcie_generation/current") or 0),
        max_speed=_SPEEDS.get(most or value("pcie_gen/max_link_gen", "pcie_generation/max") or 0),
    )


def _as_tree(text: str) -> ElementTree.Element:
    """The indented text form as elements, so that one reader serves both."""
    root = ElementTree.Element("log")
    open_nodes = [(-1, root)]
    for line in text.expandtabs(4).splitlines():
        if not line.strip():
            continue
        depth = len(line) - len(line.lstrip())
        while open_nodes[-1][0] >= depth:
            open_nodes.pop()
        label, value = [*re.split(r"\s:\s", line.strip(), maxsplit=1), ""][:2]
        if address := pci_address(label.removeprefix("GPU ")):
            node = ElementTree.SubElement(open_nodes[-1][1], "gpu", id=address)
        else:
            node = ElementTree.SubElement(open_nodes[-1][1], "_".join(label.lower().split()))
            node.text = value
        open_nodes.append((depth, node))
    return root

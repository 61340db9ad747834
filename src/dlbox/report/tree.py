"""Lay a host's PCIe links out as a tree, from the CPU down to each GPU and drive."""

from dataclasses import dataclass, field

from dlbox.checks import links
from dlbox.checks.verdict import measured
from dlbox.records.hardware import PcieDevice
from dlbox.records.machine import Machine


@dataclass
class Node:
    """A device or a switch, with the link that leads to it."""

    label: str
    kind: str
    depth: int
    width: int | None = None
    possible: int | None = None
    # What the device itself could use.
    lanes: int | None = None
    generation: int | None = None
    trained_low: bool = False
    children: dict[str, "Node"] = field(default_factory=dict)
    row: int = 0
    parent_row: int = 0


def nodes(machine: Machine) -> list[Node]:
    """The tree's nodes from top to bottom, one in each row."""
    root = Node("CPU", "cpu", 0)
    names, cards = machine.gpu_names, measured(machine)
    for device in machine.pcie:
        under_load = device.address in cards and cards[device.address][1]["link"].width
        path = links.loaded(machine, cards[device.address][1]) if under_load else links.links(device)
        parent = root
        if device.behind_chipset and len(path) == 1:
            parent = root.children.setdefault("chipset", Node("Chipset", "switch", 1))
        for link in reversed(path):
            node = _node(device, link, parent.depth + 1, bool(under_load))
            if link is path[0]:
                node.kind = device.kind
                node.label = names.get(device.address) or f"NVMe drive ({device.address.removeprefix('0000:')})"
            parent = parent.children.setdefault(link.below.address, node)
    flat: list[Node] = []
    _flatten(root, 0, flat)
    return flat


def _node(device: PcieDevice, link: links.Link, depth: int, under_load: bool) -> Node:
    width, possible = link.below.width, link.possible_width
    # An idle GPU's speed means nothing, so it shows what both ends offer.
    speed = link.below.speed if under_load or device.kind == "nvme" else link.possible_speed
    return Node(
        f"Switch ({link.below.address.removeprefix('0000:')})",
        "switch",
        depth,
        width,
        possible,
        link.below.max_width,
        links.generation(speed),
        trained_low=bool(width and possible and width < possible and link.both_ends_known),
    )


def _flatten(node: Node, parent_row: int, flat: list[Node]) -> None:
    node.row, node.parent_row = len(flat), parent_row
    flat.append(node)
    for child in node.children.values():
        _flatten(child, node.row, flat)

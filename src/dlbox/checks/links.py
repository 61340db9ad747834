"""PCIe links: what both ends offer, against what they trained to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dlbox import catalog
from dlbox.checks import Finding, Severity
from dlbox.records.hardware import Hop, PcieDevice
from dlbox.records.machine import Machine
from dlbox.records.results import Card

_RESEAT = "Power off, reseat it, and check any riser and the slot's lane setting in the BIOS."


@dataclass(frozen=True)
class Link:
    """A device or switch, and the port above it. In a virtual machine that port cannot be seen."""

    below: Hop
    above: Hop | None

    @property
    def possible_width(self) -> int | None:
        return min((hop.max_width for hop in (self.below, self.above) if hop and hop.max_width), default=None)

    @property
    def possible_speed(self) -> float | None:
        return min((hop.max_speed for hop in (self.below, self.above) if hop and hop.max_speed), default=None)

    @property
    def both_ends_known(self) -> bool:
        return bool(self.below.max_width and self.above and self.above.max_width)


def links(device: PcieDevice) -> list[Link]:
    """A device's links, from the device upwards. A switch shows as two hops, with no link between them."""
    hops = (*device.hops, None)
    return [Link(hop, hops[index + 1]) for index, hop in enumerate(device.hops) if index % 2 == 0]


def generation(speed: float | None) -> int | None:
    return next((int(number) for number, row in catalog.table("rates")["pcie"].items() if row["speed"] == speed), None)


def _of_generation(number: int | None, column: str) -> float | None:
    value: float | None = catalog.table("rates")["pcie"].get(str(number), {}).get(column)
    return value


def carries_data(machine: Machine, address: str) -> bool:
    """Whether a device's PCIe link carries its data. A GB10 and a GH200 use another way, and show one lane."""
    return not any(gpu.address == address and catalog.is_chip_to_chip(gpu.pci_id) for gpu in machine.gpus)


def loaded(machine: Machine, card: Card) -> list[Link]:
    """A card's links, the first one as the benchmark saw it under load."""
    path = next((links(device) for device in machine.pcie if device.address == card.address), [])
    first = path[0] if path else Link(Hop(card.address), None)
    below = replace(
        first.below,
        width=card["link"].width,
        speed=_of_generation(card["link"].generation, "speed"),
        max_width=first.below.max_width or card.max_width,
        max_speed=first.below.max_speed or _of_generation(card.max_generation, "speed"),
    )
    return [Link(below, first.above), *path[1:]]


def bandwidth(machine: Machine, card: Card) -> float | None:
    """GB/s through the narrowest link on the card's way to the CPU."""
    first, *others = loaded(machine, card)
    speeds = [(first, first.below.speed), *((link, link.possible_speed) for link in others)]
    rates = [(link.below.width or 0) * (_of_generation(generation(speed), "lane") or 0) for link, speed in speeds]
    return min(filter(None, rates)) if rates[0] else None


def judge(name: str, path: list[Link], *, speed_counts: bool) -> Iterator[Finding]:
    """
    The findings about links that are narrower or slower than their ends offer. An idle GPU lowers its speed, so
    `speed_counts` is False for one at rest.
    """
    for index, link in enumerate(path):
        what = f"The link of the {name}" if index == 0 else f"The link at {link.below.address}, above the {name},"
        width, possible = link.below.width, link.possible_width
        if width and possible and width < possible and link.both_ends_known:
            severity: Severity = "error" if width * 4 <= possible else "warning"
            yield Finding(
                "pcie-narrow", severity, f"{what} trained to x{width}, and both ends offer x{possible}.", _RESEAT
            )
        elif index == 0 and width and width < (link.below.max_width or 0):
            why = f"its slot is wired x{possible}" if link.both_ends_known else "what its slot offers is unknown"
            yield Finding(
                "pcie-slot",
                "info",
                f"The {name} has x{width} of its x{link.below.max_width}: {why}.",
                "Only copies to and from the host are slower. A wider slot would help those.",
            )
        now, best = generation(link.below.speed), generation(link.possible_speed)
        if speed_counts and index == 0 and link.above and link.above.max_speed and now and best and now < best:
            yield Finding(
                "pcie-slow",
                "error" if best - now > 1 else "warning",
                f"{what} runs at generation {now} when in use, and both ends offer generation {best}.",
                f"Check that the BIOS does not fix the slot's speed. Otherwise: {_RESEAT[0].lower()}{_RESEAT[1:]}",
            )

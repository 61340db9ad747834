"""What every fact shares: its place in pyinfra, and the reading of values as vendors write them."""

import re
from typing import ClassVar, TypeVar

from pyinfra.api import FactBase
from pyinfra.api.exceptions import FactProcessError

from dlbox.errors import HostError
from dlbox.remote import probe
from dlbox.remote.probe import Probe, Readings
from dlbox.unknown import Cause, Unknown

T = TypeVar("T")

_PLACEHOLDERS = re.compile(
    r"|\[?n/a\]?|none|null|unknown.*|\[.*\]|<.*>|not (specified|available|applicable|present|supported).*"
    r"|default string|to be filled.*|o\.?e\.?m\.?|system (product name|manufacturer|version)"
    r"|(base ?board|type2 - board) (product name|manufacturer|vendor name).*|x\.x|-+|graphics device",
    re.IGNORECASE,
)


class ProbeFact(FactBase[T]):
    """A pyinfra fact that is made of probes. If one of them has no answer, the fact fails with the cause."""

    probes: ClassVar[tuple[Probe, ...]]

    def parse(self, readings: Readings) -> T:
        raise NotImplementedError

    def command(self) -> str:
        return probe.command(self.probes)

    def process(self, output: list[str]) -> T:
        try:
            never_begun = {one.name: Unknown(one.what, Cause.TIMED_OUT) for one in self.probes}
            return self.parse(Readings(never_begun | probe.answers(output, self.probes)))
        except HostError as error:
            raise FactProcessError(str(error)) from None


def known(value: str | None) -> str | None:
    """The value, unless it is garbage or a vendor's way of saying nothing."""
    text = (value or "").strip(" \t\n\0")
    if "\ufffd" in text or not text.isprintable() or _PLACEHOLDERS.fullmatch(text):
        return None
    return text


def number(value: str | None) -> float | None:
    """The number that a value such as "16x" or "8.0 GT/s PCIe" starts with. A counter may fill 64 bits."""
    found = re.match(r"\d{1,20}(\.\d+)?(?![\d.,])", known(value) or "", re.ASCII)
    return float(found[0]) if found else None


def integer(value: str | None) -> int | None:
    found = number(value)
    return None if found is None else int(found)


def pci_address(value: str | None) -> str | None:
    """The kernel's spelling of an address such as 00000000:0A:00.0 or 0a:00.0."""
    found = re.fullmatch(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", (value or "").strip().lower())
    return f"{int(found[1] or '0', 16):04x}:{found[2]}" if found else None

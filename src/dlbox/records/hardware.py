"""A host's cards, firmware, PCIe links and processor. A value that is None is unknown."""

from dataclasses import dataclass

from dlbox.records.base import Record
from dlbox.records.results import short_name

# Drivers that keep a card for a virtual machine on purpose.
PASSTHROUGH = ("vfio-pci", "pci-stub", "pciback")


@dataclass(frozen=True)
class Gpu(Record):
    address: str | None
    pci_id: str | None
    model: str | None = None
    architecture: str | None = None
    compute_capability: str | None = None
    driver: str | None = None
    memory_mib: int | None = None
    uuid: str | None = None
    vbios: str | None = None
    power_limit_w: float | None = None

    @property
    def name(self) -> str:
        return short_name(self.model or f"card {self.pci_id or 'of unknown model'}")

    def __str__(self) -> str:
        return f"{self.name} ({self.address.removeprefix('0000:')})" if self.address else self.name


@dataclass(frozen=True)
class Slot(Record):
    name: str | None
    type: str | None
    width: int | None
    in_use: bool | None
    address: str | None


@dataclass(frozen=True)
class Firmware(Record):
    vendor: str | None = None
    version: str | None = None
    date: str | None = None
    board_vendor: str | None = None
    board: str | None = None
    product: str | None = None
    secure_boot: bool | None = None
    slots: tuple[Slot, ...] | None = None


@dataclass(frozen=True)
class Hop(Record):
    """One PCIe port's view of its link. Speeds are in GT/s."""

    address: str
    width: int | None = None
    max_width: int | None = None
    speed: float | None = None
    max_speed: float | None = None


@dataclass(frozen=True)
class PcieDevice(Record):
    """A GPU or NVMe drive. `hops` runs from the device itself up to its root port."""

    address: str
    kind: str
    hops: tuple[Hop, ...]
    slot: str | None = None
    behind_chipset: bool = False


@dataclass(frozen=True)
class Cpu(Record):
    cores: int | None = None
    flags: tuple[str, ...] = ()
    memory_gb: float | None = None
    free_gb: float | None = None
    name: str | None = None
    model: int | None = None
    microcode: int | None = None


@dataclass(frozen=True)
class Fault(Record):
    address: str
    # "off-bus", "no-bar", or "unseen" by a driver that is loaded.
    kind: str

"""Whether CUDA works on a host right now, and the evidence for why not, as frozen records. None means unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dlbox.unknown import Unknown


@dataclass(frozen=True)
class Trial:
    """An ordinary user's attempt to start CUDA."""

    user: str
    # What went wrong, in words, and CUDA's own number for it.
    failure: str | None = None
    status: int | None = None
    cards: int | None = None
    # The libcuda that the loader gave, and the device files that the user may not open.
    library: str | None = None
    denied: tuple[str, ...] = ()


@dataclass(frozen=True)
class CardState:
    """What the driver says of a card, without putting any load on it."""

    address: str
    load_percent: int | None = None
    memory_used_mib: int | None = None
    temperature_c: int | None = None
    fan_percent: int | None = None
    persistent: bool | None = None
    # The least and the most watts that its limit may be set to.
    power_range: tuple[float, float] | None = None
    recovery: str | None = None
    remap_pending: bool = False
    remap_failed: bool = False
    remapped_rows: int = 0
    uncorrected: int = 0
    # How long each cause has slowed it since the driver loaded.
    slowed_seconds: Mapping[str, float] = field(default_factory=dict)
    replays: int = 0
    partitioned: bool = False
    # Whether it is partitioned into nothing that can compute.
    lacks_instances: bool = False
    prohibited: bool = False
    # MiB by PID, for each process that the driver can still name.
    memory_by_process: Mapping[int, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Xid:
    """The driver's error reports of one number for one card, in this boot or in the earlier ones of 30 days."""

    address: str
    number: int
    count: int
    seconds_ago: int | None
    this_boot: bool
    line: str


@dataclass(frozen=True)
class Port:
    """A card, or a bridge above one."""

    address: str
    corrected_errors: int = 0
    uncorrected_errors: int = 0
    # The type of its IOMMU group, such as DMA-FQ or identity.
    iommu: str | None = None
    # Whether ACS sends traffic between cards up to the CPU.
    redirects: bool = False


@dataclass(frozen=True)
class Rule:
    """A line of modprobe's configuration, or a word of the kernel's command line, and where it stands."""

    place: str
    text: str


@dataclass(frozen=True)
class Shadow:
    """A library or an nvcc that a login script puts first. `script` is "" for one on the system's own PATH."""

    script: str
    path: str
    file: str
    version: str | None = None


@dataclass(frozen=True)
class Containers:
    # An engine that dlbox cannot look after, in words, and whether the system's own daemon is running.
    other_engine: str | None = None
    daemon_runs: bool = False
    # Why systemd could not keep that daemon running, in the daemon's own words where it left any.
    daemon_failure: str | None = None
    has_toolkit: bool = False
    # Each CDI specification that names a file which is gone, with that file.
    stale_specs: Mapping[str, str] = field(default_factory=dict)
    has_specs: bool = False
    lacks_device_links: bool = False
    # Whether Docker's settings leave its containers' cgroups to systemd.
    uses_systemd_cgroups: bool = False
    # Settings of the runtime that cannot work.
    bad_settings: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class SmiReport:
    """How nvidia-smi fared, and what it says of the cards."""

    hung: bool = False
    failure: str | None = None
    cards: tuple[CardState, ...] = ()
    # The addresses of the cards that it shows computing.
    busy: frozenset[str] = frozenset()


@dataclass(frozen=True)
class KernelLog:
    xids: tuple[Xid, ...] = ()
    # The kernel's last line of each kind, other than Xids.
    lines: tuple[str, ...] = ()
    # Why the Xids of earlier boots are not known, if they are not.
    gap: Unknown | None = None


@dataclass(frozen=True)
class Modules:
    """What CUDA needs below its libraries: modprobe's rules, nvidia_uvm, DKMS and Fabric Manager."""

    rules: tuple[Rule, ...] = ()
    # The files that have nouveau or nova loaded at boot, in spite of any blacklist.
    forcing: tuple[str, ...] = ()
    # Whether the running kernel's module, its initramfs and the settings for both are as they were when it booted.
    module_predates_boot: bool = False
    uvm_loaded: bool = False
    uvm_device: bool = False
    # Whether the cards had no device files until root ran nvidia-smi.
    devices_came_late: bool = False
    # Whether nvidia_uvm has Heterogeneous Memory Management turned on.
    hmm: bool = False
    has_slept: bool = False
    # Whether nvidia_uvm has been reloaded since the host last slept.
    uvm_reloaded: bool = False
    # DKMS's folders whose source is gone, and the logs of builds that failed, each with its first error.
    dkms_dangling: tuple[str, ...] = ()
    dkms_failures: Mapping[str, str] = field(default_factory=dict)
    # What systemd says of Fabric Manager, such as "active" and "enabled".
    fabric_service: tuple[str, ...] = ()
    # What it needs on a board of B200s, and does not have.
    fabric_lacks: tuple[str, ...] = ()


@dataclass(frozen=True)
class DriverFiles:
    # The files of the driver's packages that are gone or changed, each with its package.
    damaged: Mapping[str, str] = field(default_factory=dict)
    # The driver's libraries that packages own, and those of no package that the loader prefers to them.
    owners: Mapping[str, str] = field(default_factory=dict)
    strays: tuple[str, ...] = ()


@dataclass(frozen=True)
class Logins:
    """What login scripts do to CUDA."""

    shadows: tuple[Shadow, ...] = ()
    # The scripts that leave CUDA_VISIBLE_DEVICES with no card in it, and those that put stubs on LD_LIBRARY_PATH.
    hiding_cards: tuple[str, ...] = ()
    listing_stubs: tuple[str, ...] = ()
    unseen_homes: tuple[Unknown, ...] = ()

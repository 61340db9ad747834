"""One snapshot of a host."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dlbox import paths, versions
from dlbox.records.drive import Drive
from dlbox.records.driver import DriverState
from dlbox.records.extras import Docker, Nsight
from dlbox.records.hardware import PASSTHROUGH, Cpu, Fault, Firmware, Gpu, PcieDevice
from dlbox.records.health import Containers, DriverFiles, KernelLog, Logins, Modules, Port, SmiReport, Trial
from dlbox.records.journal import LoggedChange
from dlbox.records.libraries import CudaState, CudnnState, Venv
from dlbox.records.packages import AptSource, Package, SecurityUpdates
from dlbox.records.results import Result, UnreadableResult
from dlbox.records.status import HostStatus
from dlbox.records.system import Disk, Display, File, Filesystem, Os
from dlbox.records.usage import Activity, Usage
from dlbox.unknown import Required, Unknown, required


@dataclass(frozen=True, eq=False, repr=False)
class Machine:
    """
    All that one snapshot has read of a host. Any part may be unknown. Reading a `Required` one then raises Unreadable,
    which stops the step or the check that needed it. The other parts have Unknown in their types. A part that is left
    out is empty, as for an imagined host.
    """

    os: Required[Os] = Required(lambda: Os("unknown", ""))
    gpus: Required[tuple[Gpu, ...]] = Required(tuple)
    firmware: Required[Firmware] = Required(Firmware)
    pcie: Required[tuple[PcieDevice, ...]] = Required(tuple)
    ports: Required[tuple[Port, ...]] = Required(tuple)
    has_nvswitch: Required[bool] = Required(bool)
    cpu: Required[Cpu] = Required(Cpu)
    # The disk under each folder that dlbox writes to.
    disks: Required[Mapping[str, Disk]] = Required(dict)
    # Whether it is a sandbox host, whose cards are only files.
    simulated: Required[bool] = Required(bool)

    driver: Required[DriverState] = Required(DriverState)
    driver_files: Required[DriverFiles] = Required(DriverFiles)
    modules: Required[Modules] = Required(Modules)
    smi: Required[SmiReport] = Required(SmiReport)
    faults: Required[tuple[Fault, ...]] = Required(tuple)
    # None if there is no driver to try.
    trial: Required[Trial | None] = Required(lambda: None)

    cuda: Required[CudaState] = Required(CudaState)
    cudnn: Required[CudnnState] = Required(CudnnState)
    # Links named libcuda.so.1 beside the stubs.
    stub_links: Required[tuple[str, ...]] = Required(tuple)
    # Interpreters by version, such as {"3.12": "/usr/bin/python3.12"}.
    pythons: Required[Mapping[str, str]] = Required(dict)
    default_python: Required[str | None] = Required(lambda: None)
    venvs: Required[Mapping[str, Venv]] = Required(dict)
    # The versions of Bazel that dlbox installed.
    bazels: Required[tuple[str, ...]] = Required(tuple)
    containers: Required[Containers] = Required(Containers)
    # The latest benchmarks, newest first.
    benchmarks: Required[tuple[Result | UnreadableResult, ...]] = Required(tuple)

    # The packages that bear on the GPU stack, and any that are on hold or that dpkg has left unfinished.
    packages: Required[Mapping[str, Package]] = Required(dict)
    # The version of every other package, and the names of the virtual ones that any package provides.
    other_packages: Required[Mapping[str, str]] = Required(dict)
    provided: Required[frozenset[str]] = Required(frozenset)
    dpkg_interrupted: Required[bool] = Required(bool)
    # As `Package.unmet`, but for every package of the host.
    unmet: Required[Mapping[str, str]] = Required(dict)
    sources: Required[tuple[AptSource, ...]] = Required(tuple)
    # The primary key fingerprints in each keyring that NVIDIA's repository might use.
    keyrings: Required[Mapping[str, tuple[str, ...]]] = Required(dict)

    # What is at the paths that the steps declare. `links` has a link's target, or "" for a file or a folder.
    files: Required[Mapping[str, File]] = Required(dict)
    links: Required[Mapping[str, str]] = Required(dict)
    # The mount points under /usr/local.
    mounts: Required[tuple[str, ...]] = Required(tuple)

    filesystems: tuple[Filesystem, ...] | Unknown = ()
    display: Display | Unknown = field(default_factory=Display)
    usage: Usage = field(default_factory=Usage)
    kernel_log: KernelLog | Unknown = field(default_factory=KernelLog)
    security_updates: SecurityUpdates | Unknown = field(default_factory=SecurityUpdates)
    logins: Logins | Unknown = field(default_factory=Logins)
    # These are read only for a step that names them in its `Reads`.
    drive: Drive | Unknown = field(default_factory=Drive)
    docker: Docker | Unknown = field(default_factory=Docker)
    nsight: Nsight | Unknown = field(default_factory=Nsight)
    # Newest first.
    recent: tuple[LoggedChange, ...] | Unknown = ()
    # Everything that was asked for and could not be seen: whole reads, and single homes or processes.
    unseen: tuple[Unknown, ...] = ()

    def edited(self, **parts: Any) -> "Machine":
        """A copy with other parts. `dataclasses.replace` would stop at one that is unknown."""
        return Machine(**(vars(self) | parts))

    def lacks(self, unknown: Unknown) -> bool:
        """Whether a required part is unknown for that reason."""
        parts = vars(self).items()
        return any(value is unknown and isinstance(vars(Machine).get(name), Required) for name, value in parts)

    @property
    def results(self) -> tuple[Result, ...]:
        """The benchmarks that can be read, for use as history. A verdict must look at all of `benchmarks`."""
        return tuple(one for one in self.benchmarks if isinstance(one, Result))

    @property
    def activity(self) -> Activity:
        return required(self.usage.activity)

    @property
    def cards(self) -> tuple[Gpu, ...]:
        """The GPUs that are this host's to use."""
        return tuple(gpu for gpu in self.gpus if gpu.driver not in PASSTHROUGH)

    @property
    def gpu_names(self) -> dict[str | None, str]:
        """Each GPU as a message names it, by its PCI address."""
        return {gpu.address: str(gpu) for gpu in self.gpus}

    @property
    def has_met_dlbox(self) -> bool:
        """Whether a deploy has ever written a file here."""
        return any(paths.MARK.encode() in file.content for file in self.files.values())

    @property
    def status(self) -> HostStatus:
        return HostStatus(self.cards, self.driver, self.smi, self.usage)

    def has_exactly(self, argument: str) -> bool:
        """Whether it has a package that is given as apt takes it, NAME or NAME=VERSION."""
        name, _, version = argument.partition("=")
        if not version:
            return self.has(name) or name in self.provided
        return self._version_of(name) == version

    def has(self, package: str, version: str | None = None) -> bool:
        found = self._version_of(package)
        return found is not None and versions.matches(found, version)

    def _version_of(self, name: str) -> str | None:
        """The version of a package that is installed and configured."""
        if package := self.packages.get(name):
            return package.version if package.configured else None
        return self.other_packages.get(name)

"""The kernel and driver updates that the freeze holds back."""

from collections.abc import Iterator
from dataclasses import dataclass

from dlbox import paths, versions
from dlbox.plan import driver_packages, kernels
from dlbox.plan.archive import Archive
from dlbox.plan.stack import DriverChoice
from dlbox.records.machine import Machine
from dlbox.records.packages import Offer, Package


@dataclass(frozen=True)
class Update:
    # "driver" or "kernel".
    part: str
    installed: str
    version: str
    # The smallest of its packages, whose date is the update's.
    offer: Offer
    is_security: bool = False
    # Whether apt takes it by itself, as it does a kernel that has a module for the installed driver.
    flows: bool = False


def waiting(machine: Machine, archive: Archive, driver: DriverChoice) -> Iterator[Update]:
    """The updates on offer for the driver and for each kernel flavour, with those that apt takes by itself."""
    newer = [
        (package, offer)
        for package in driver_packages.members(machine)
        if not package.name.startswith("linux-")
        for offer in _newer(archive, package, driver.source)
        if not offer.transitional and versions.major(offer.version) == driver.branch
    ]
    if newer:
        package, offer = max(newer, key=lambda pair: (versions.package(pair[1].version), -pair[1].size))
        same = versions.upstream(offer.version) == driver.version
        shown = (package.version, offer.version) if same else (driver.version, versions.upstream(offer.version))
        yield Update("driver", *shown, offer, any(one.is_security for _, one in newer))
    for package in kernels.metapackages(machine):
        now = kernels.image_of(package.depends)
        for offer in _newer(archive, package, "distro")[-1:]:
            if now and holds_back(machine, package, offer.version):
                release = kernels.image_of(offer.depends)
                shown = (now, release) if release and release != now else (package.version, offer.version)
                is_security = any(one.is_security for one in _newer(archive, package, "distro"))
                yield Update("kernel", *shown, offer, is_security, _flows(machine, archive, driver, release))


def held(machine: Machine, archive: Archive, driver: DriverChoice) -> list[Update]:
    """The updates that apt does not take by itself, and that so wait for dlbox."""
    return [one for one in waiting(machine, archive, driver) if not one.flows]


def _flows(machine: Machine, archive: Archive, driver: DriverChoice, release: str | None) -> bool:
    """Whether apt takes a kernel by itself: it has a pre-signed module for this driver, and dlbox's hook is there."""
    modules = (archive.newest(one.name) for one in driver_packages.members(machine) if one.name.startswith("linux-"))
    needs = (offer.depends for offer in modules if offer and not kernels.is_for_one_kernel(offer.name))
    fits = any(f"-{release} " in f"{one} " and f"(>= {driver.version})" in one for one in needs)
    return fits and paths.KERNEL_HOOK in machine.files


def _newer(archive: Archive, package: Package, source: str) -> list[Offer]:
    """
    The later versions of a package, oldest first. apt takes a PPA's updates like any others, and a backport's only for
    a package that came as one.
    """
    sources = (source, "ppa", *(["backports"] if "bpo" in package.version else []))
    offers = (offer for one in sources for offer in archive.listed(package.name, one))
    newer = (offer for offer in offers if versions.newer(offer.version, package.version))
    return sorted(newer, key=lambda offer: versions.package(offer.version))


def follows_series(machine: Machine) -> bool:
    """Whether DKMS builds a module for each new kernel, so that kernels of the installed series may come."""
    driver, kernel = driver_packages.installed(machine), machine.driver.next_kernel
    if driver and driver.source == "unmanaged":
        return bool(kernel and kernel.module and "/dkms/" in kernel.module.path)
    return not (driver and driver.signed)


def holds_back(machine: Machine, metapackage: Package, version: str) -> bool:
    """Whether the freeze covers this version of a kernel metapackage."""
    return not follows_series(machine) or versions.series(version) != versions.series(metapackage.version)

"""The kernel and driver updates that the freeze holds back."""

from collections.abc import Iterator
from dataclasses import dataclass

from dlbox import versions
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


def waiting(machine: Machine, archive: Archive, driver: DriverChoice) -> Iterator[Update]:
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
        yield Update("driver", *shown, offer)
    for package in kernels.metapackages(machine):
        now = kernels.image_of(package.depends)
        for offer in _newer(archive, package, "distro")[-1:]:
            if now and holds_back(machine, package, offer.version):
                release = kernels.image_of(offer.depends)
                shown = (now, release) if release and release != now else (package.version, offer.version)
                yield Update("kernel", *shown, offer)


def _newer(archive: Archive, package: Package, source: str) -> list[Offer]:
    """apt takes a PPA's updates like any others, and a backport's only for a package that came as one."""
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
    return not follows_series(machine) or versions.series(version) != versions.series(metapackage.version)

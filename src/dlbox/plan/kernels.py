"""A host's kernel metapackages, which decide the kernel that it gets next, and where they would lead today."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dlbox import catalog, versions
from dlbox.plan.archive import Archive
from dlbox.records.machine import Machine
from dlbox.records.packages import Package

# A package of one kernel has that kernel's release in its name.
_RELEASE = r"\d+\.\d+\.\d+"


@dataclass(frozen=True)
class Move:
    """Every kernel metapackage at its newest version."""

    # As arguments for apt.
    packages: tuple[str, ...]
    # The kernel that each flavour then has, and the one that then boots.
    releases: Mapping[str, str]
    boots: str | None


def is_for_one_kernel(name: str) -> bool:
    return name.startswith("linux-") and bool(re.search(_RELEASE, name))


def packages_of(release: str | None, names: Iterable[str]) -> list[str]:
    """Those of some packages that belong to one kernel. Its headers' common part lacks the flavour."""
    if not release:
        return []
    without_flavour = release.rpartition("-")[0]
    endings = (f"-{release}", f"-{without_flavour}", f"-{without_flavour}-common")
    return [name for name in names if is_for_one_kernel(name) and name.endswith(endings)]


def image_of(depends: str) -> str | None:
    """The release of the kernel that a metapackage with these dependencies brings."""
    found = re.search(rf"linux-image-(?:unsigned-)?({_RELEASE}[^\s,]*)", depends)
    return found[1] if found else None


def _flavour(name: str) -> str | None:
    found = re.fullmatch(r"linux-image-(?!unsigned|extra)(\D.*)", name)
    return found[1] if found else None


def flavours(machine: Machine) -> list[str]:
    """The installed kernel flavours, such as generic-hwe-24.04 or amd64, but for any that only leads to another."""
    real = (name for name, package in machine.packages.items() if not re.match(r"linux-image-\D", package.depends))
    return sorted({flavour.replace("virtual", "generic") for flavour in map(_flavour, real) if flavour})


def guessed_flavours(machine: Machine) -> list[str]:
    """As `flavours`. On a host with no kernel metapackage, the flavour is read from the next kernel's release."""
    kernel = machine.driver.next_kernel
    return flavours(machine) or ([re.sub(r"^[^-]*(-[\d.]+)?-", "", kernel.release)] if kernel else [])


def metapackages(machine: Machine) -> list[Package]:
    """
    The installed packages whose upgrade would bring a new kernel. Besides those of the image and the headers, there are
    others, such as linux-modules-iwlwifi-generic.
    """
    named = {flavour for flavour in map(_flavour, machine.packages) if flavour}
    endings = tuple(f"-{flavour}" for flavour in (*named, *flavours(machine)))
    return [
        package
        for name, package in machine.packages.items()
        if name.startswith("linux-")
        and name.endswith(endings)
        and not (is_for_one_kernel(name) or catalog.is_driver_package(name))
    ]


def newest(machine: Machine, archive: Archive) -> Move:
    """The upgrade that takes every kernel metapackage to the archive's newest version."""
    wanted = {package.name: package.version for package in metapackages(machine)}
    releases = {}
    for flavour in [flavour for flavour in map(_flavour, wanted) if flavour] or guessed_flavours(machine):
        offer = archive.newest(f"linux-image-{flavour}")
        if offer and (successor := re.match(r"linux-image-\D[^\s,]*", offer.depends)):
            offer = archive.newest(successor[0])
        if offer and (release := image_of(offer.depends)):
            wanted.setdefault(offer.name, "0")
            releases[str(_flavour(offer.name)).replace("virtual", "generic")] = release
    offers = ((archive.newest(name), version) for name, version in wanted.items())
    packages = tuple(str(offer) for offer, version in offers if offer and versions.newer(offer.version, version))
    state = machine.driver
    everything = [*(kernel.release for kernel in state.kernels), *releases.values()]
    boots = state.chosen_kernel.release if state.chosen_kernel else max(everything, key=versions.kernel, default=None)
    return Move(packages, releases, boots)


def missing_extra(machine: Machine) -> str | None:
    """The package with the next kernel's Wi-Fi, sound and other drivers, if it should be there and is not."""
    kernel = machine.driver.next_kernel
    if not kernel or not machine.has(f"linux-image-{kernel.release}"):
        return None
    extra = f"linux-modules-extra-{kernel.release}"
    split = any(f"linux-modules-extra-{versions.series(kernel.release)}." in p.depends for p in metapackages(machine))
    return extra if split and not machine.has(extra) else None

"""What can be installed: read from a host's repositories, or, with no host, taken from the catalog."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dlbox import catalog, versions
from dlbox.catalog import OsRelease
from dlbox.machine import Machine, Offer
from dlbox.plan.stack import CudnnChoice, DriverChoice, ToolkitChoice


@dataclass(frozen=True)
class Offers:
    drivers: Sequence[DriverChoice] = ()
    toolkits: Sequence[ToolkitChoice] = ()
    cudnn: Sequence[CudnnChoice] = ()
    # The newest build of each upstream version, by source and package name.
    index: Mapping[tuple[str, str], Mapping[str, str]] = field(default_factory=dict)
    # Why NVIDIA's repository is not among the sources, if it was wanted.
    missing: str | None = None

    def has(self, package: str) -> bool:
        return ("distro", package) in self.index

    def build(self, source: str, package: str, version: str) -> str | None:
        """The argument that asks apt for `package` at an upstream version."""
        found = self.index.get((source, package), {}).get(version)
        return f"{package}={found}" if found else None


def from_packages(machine: Machine, packages: Sequence[Offer], missing: str | None = None) -> Offers:
    index: dict[tuple[str, str], dict[str, str]] = {}
    for offer in packages:  # oldest first
        if not offer.transitional:
            # cuDNN 7 and 8 have one name for all CUDA versions, and tell them apart in the version.
            cuda = re.search(r"\+cuda\d+", offer.version)
            name = offer.name + (cuda[0] if cuda else "")
            index.setdefault((offer.source, name), {})[versions.upstream(offer.version)] = offer.version
    known = Offers(index=index)
    return Offers(list(_drivers(machine, known)), list(_toolkits(known)), list(_cudnn(known)), index, missing)


def recipes(os_id: str) -> list[dict[str, Any]]:
    return [recipe for recipe in catalog.table("drivers")["recipes"] if recipe["os"] == os_id]


def kernel_flavours(machine: Machine) -> list[str]:
    """Such as generic-hwe-24.04 or amd64: the kernel metapackages that will bring the next kernel."""
    named = (re.fullmatch(r"linux-image-(?!unsigned|extra)(\D.*)", name) for name in machine.packages)
    return sorted(found[1].replace("virtual", "generic") for found in named if found)


def guessed_flavours(machine: Machine) -> list[str]:
    kernel = machine.driver.next_kernel
    return kernel_flavours(machine) or ([re.sub(r"^[^-]*(-[\d.]+)?-", "", kernel.release)] if kernel else [])


def _drivers(machine: Machine, offers: Offers) -> Iterator[DriverChoice]:
    flavours = guessed_flavours(machine)
    for recipe in recipes(machine.os.id):
        for (source, name), builds in offers.index.items():
            found = re.fullmatch(recipe["module"], name)
            if source != recipe["source"] or not found:
                continue
            signed = [f"{recipe.get('signed', '')}-{flavour}".format(n=found[1]) for flavour in flavours]
            number = re.search(r"\d{3}", name)
            for version in builds:
                if number and int(number[0]) != versions.major(version):
                    continue  # an old branch's name that now leads to another branch
                # Pre-signed modules exist only for the newest version of a branch.
                is_signed = bool(signed) and all(map(offers.has, signed)) and version == max(builds, key=versions.key)
                names = [template.format(n=found[1]) for template in recipe["with"]]
                wanted = (
                    offers.build(source, package, version) for package in (names if is_signed else [name, *names])
                )
                install = (*(signed if is_signed else ()), *filter(None, wanted))
                if any(offers.build(source, package, version) for package in names):
                    yield DriverChoice(version, recipe["flavour"], source, install, signed=is_signed)


def _toolkits(offers: Offers) -> Iterator[ToolkitChoice]:
    for (source, name), builds in offers.index.items():
        if found := re.fullmatch(r"cuda-toolkit-(\d+)-(\d+)", name):
            # Ubuntu 26.04 carries NVIDIA's own packages, in NVIDIA's layout.
            if source == "nvidia" or ("nvidia", name) not in offers.index:
                yield ToolkitChoice(f"{found[1]}.{found[2]}", source, (name,))
        elif name == "nvidia-cuda-toolkit":
            yield ToolkitChoice(versions.series(max(builds, key=versions.key)), "distro", (name,))


def _cudnn(offers: Offers) -> Iterator[CudnnChoice]:
    for (source, name), builds in offers.index.items():
        found = re.fullmatch(r"(libcudnn\d+)(-cuda-\d+|)", name.partition("+")[0])
        if source != "nvidia" or not found:
            continue
        base, suffix = found.groups()
        for version, build in builds.items():
            cuda = re.search(r"cuda-?(\d+)", f"{name} {build}")
            parts = [base + suffix, f"{base}-dev{suffix}"]
            if offers.build(source, f"{base}-headers{suffix}", version):
                parts.append(f"{base}-headers{suffix}")
            if cuda:
                yield CudnnChoice(version, int(cuda[1]), "nvidia", tuple(f"{part}={build}" for part in parts))


def from_catalog(release: OsRelease) -> Offers:
    limits = catalog.table("drivers")
    drivers = [
        DriverChoice(str(branch), flavour, source, ("driver",))
        for source, branches in (("distro", release.distro_drivers), ("nvidia", release.nvidia_drivers))
        for branch in branches
        for flavour, packaged in (
            ("open", branch >= limits["first_open"]),
            ("proprietary", branch <= limits["last_proprietary"]),
        )
        if packaged
    ]
    toolkits = [ToolkitChoice(version, "nvidia", ("toolkit",)) for version in release.nvidia_toolkits]
    if release.distro_toolkit:
        toolkits.append(ToolkitChoice(release.distro_toolkit, "distro", ("nvidia-cuda-toolkit",)))
    majors = {versions.major(version) for version in release.nvidia_toolkits}
    cudnn = [CudnnChoice(version, major, "nvidia") for major in majors for version in catalog.cudnn_wheels(major)]
    cudnn += [CudnnChoice(version, None, "archive") for version in catalog.table("cuda")["cudnn_archives"]]
    return Offers(drivers, toolkits, cudnn, {("distro", f"g++-{gcc}"): {} for gcc in release.compilers})

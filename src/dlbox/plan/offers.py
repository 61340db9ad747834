"""What can be installed: read from a host's repositories, or, with no host, taken from the catalog."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dlbox import catalog, versions
from dlbox.catalog import OsRelease
from dlbox.plan import driver_packages, kernels, vendors
from dlbox.plan.archive import Archive
from dlbox.plan.stack import CudnnChoice, DriverChoice, ToolkitChoice
from dlbox.records.machine import Machine
from dlbox.records.packages import Offer
from dlbox.settings import Settings


@dataclass(frozen=True)
class Offers:
    drivers: Sequence[DriverChoice] = ()
    toolkits: Sequence[ToolkitChoice] = ()
    cudnn: Sequence[CudnnChoice] = ()
    archive: Archive = field(default_factory=Archive)
    # Why NVIDIA's repository is not among the sources, if it was wanted.
    missing: str | None = None
    # The sources that did not answer, "distro" or "nvidia", each with the cause. What they offer is unknown.
    silent: Mapping[str, str] = field(default_factory=dict)

    def has(self, package: str) -> bool:
        return self.archive.has(package)


def from_packages(machine: Machine, packages: Sequence[Offer], missing: str | None = None) -> Offers:
    archive = Archive(packages)
    return Offers(list(_drivers(machine, archive)), list(_toolkits(archive)), list(_cudnn(archive)), archive, missing)


def _drivers(machine: Machine, archive: Archive) -> Iterator[DriverChoice]:
    move, headless = kernels.newest(machine, archive), driver_packages.is_headless(machine)
    for recipe in catalog.driver_recipes(machine.os.id):
        for (source, name), builds in archive.index.items():
            found = re.fullmatch(recipe["module"], name)
            if source != recipe["source"] or not found:
                continue
            names = [template.format(n=found[1]) for template in recipe["with"]]
            if headless and "signed" in recipe:
                names = [one for one in names if not one.startswith("nvidia-driver")]
            number = re.search(r"\d{3}", name)
            for version, build in builds.items():
                rest = tuple(filter(None, (archive.build(source, package, version) for package in names)))
                # An old branch's name may now lead to another branch.
                if not rest or (number and int(number[0]) != versions.major(version)):
                    continue
                driver = DriverChoice(version, recipe["flavour"], source, series=found[1].removeprefix("-"))
                yield replace(driver, packages=(f"{name}={build}", *rest))
                modules = "signed" in recipe and _presigned(archive, move, recipe["signed"].format(n=found[1]), version)
                if modules:
                    yield with_kernels(replace(driver, packages=(*rest, *modules), signed=True), move)


def with_kernels(driver: DriverChoice, move: kernels.Move) -> DriverChoice:
    """
    The driver together with a move to new kernels. The move's metapackages are named to apt, since a module's own
    dependency would bring an image without its other parts.
    """
    releases = (*(release for release in move.releases.values() if release != move.boots), *filter(None, [move.boots]))
    return replace(driver, packages=(*driver.packages, *move.packages), kernels=releases)


def _presigned(archive: Archive, move: kernels.Move, prefix: str, version: str) -> list[str]:
    """
    The pre-signed modules for the newest kernel of every flavour and for the one that will boot, or none if any is
    lacking. Such a module fits one kernel and one driver version, and the archive has only the newest of each.
    """
    wanted = {f"{prefix}-{flavour}": release for flavour, release in move.releases.items()}
    if move.boots not in move.releases.values():
        wanted[f"{prefix}-{move.boots}"] = str(move.boots)
    offers = {archive.newest(name): release for name, release in wanted.items()}
    fitting = [
        str(offer)
        for offer, release in offers.items()
        if offer and f"-{release}" in offer.depends and f"(>= {version})" in offer.depends
    ]
    return fitting if move.releases and len(fitting) == len(wanted) else []


def _toolkits(archive: Archive) -> Iterator[ToolkitChoice]:
    for (source, name), builds in archive.index.items():
        if source not in ("distro", "nvidia"):
            continue
        # Ubuntu 26.04 carries NVIDIA's own packages too, in NVIDIA's layout.
        if found := re.fullmatch(r"cuda-toolkit-(\d+)-(\d+)", name):
            yield ToolkitChoice(f"{found[1]}.{found[2]}", source, (name,))
        elif name == "nvidia-cuda-toolkit":
            yield ToolkitChoice(versions.series(max(builds, key=versions.key)), "distro", (name,))


def _cudnn(archive: Archive) -> Iterator[CudnnChoice]:
    for (source, name), builds in archive.index.items():
        found = re.fullmatch(r"(libcudnn\d+)(-cuda-\d+|)", name.partition("+")[0])
        if source != "nvidia" or not found:
            continue
        base, suffix = found.groups()
        for version, build in builds.items():
            cuda = re.search(r"cuda-?(\d+)", f"{name} {build}")
            parts = [base + suffix, f"{base}-dev{suffix}"]
            if archive.build(source, f"{base}-headers{suffix}", version):
                parts.append(f"{base}-headers{suffix}")
            if cuda:
                yield CudnnChoice(version, int(cuda[1]), "nvidia", tuple(f"{part}={build}" for part in parts))


def from_catalog(release: OsRelease, machine: Machine, settings: Settings) -> Offers:
    """What that release usually has, in the repositories that such a host would use."""
    lacks_nvidias = vendors.keeps_repositories(machine, settings) and not vendors.has_nvidias_repository(machine)
    if settings.cuda_repo is False or lacks_nvidias:
        release = replace(release, nvidia_drivers=(), nvidia_toolkits=())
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
    return Offers(drivers, toolkits, cudnn, Archive([Offer(f"g++-{gcc}", "1", "distro") for gcc in release.compilers]))

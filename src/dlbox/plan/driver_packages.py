"""The packages that make up a driver: those that a host has, and what becomes of each when the driver changes."""

import re
from dataclasses import dataclass

from dlbox import catalog, versions
from dlbox.plan import kernels
from dlbox.plan.archive import Archive
from dlbox.plan.stack import DriverChoice
from dlbox.records.machine import Machine
from dlbox.records.packages import Package

# NVIDIA's metapackages that tie a toolkit to a driver.
BUNDLES = re.compile(r"cuda|cuda-\d+-\d+|cuda-(runtime|demo-suite)-\d+-\d+")
_NVIDIA_ONLY = re.compile(
    r"cuda-drivers.*|nvidia-open(-\d+)?|nvidia-driver-cuda|nvidia-dkms(-open)?|nvidia-kernel-open-dkms"
)
_LIBRARY = re.compile(r"libcuda1|libnvidia-compute(-\d+[^:]*)?|libnvidia-.*-cuda1")
_PRESIGNED = re.compile(r"linux-modules-nvidia-(\d{3}(?:-server)?)(-open)?-.+")
# Packages that choose a driver's flavour or its kind of module. The new driver names its own.
_SELECTORS = re.compile(
    r"cuda-drivers(-\d+)?|nvidia-open(-\d+)?|nvidia-driver(-\d.*|-open)?|nvidia(?!-headless).*-dkms.*"
)
_SERIES = re.compile(r"-(\d{3}(?:-server)?)(?:-[\d.]+)?(?=[-:]|$)")
_OPEN = re.compile(r"-open(?=[-:]|$)")


@dataclass(frozen=True)
class Switch:
    """One apt transaction, as its arguments."""

    install: tuple[str, ...]
    remove: tuple[str, ...]


def members(machine: Machine) -> list[Package]:
    """The installed packages that must all be of one driver version, for every architecture."""
    core = [one for one in machine.packages.values() if catalog.moves_with_driver(one.name, one.version)]
    # A companion such as nvidia-settings works with any driver, unless it was built along with this one.
    built = {one.version for one in core}
    return core + [one for one in machine.packages.values() if catalog.is_companion(one.name) and one.version in built]


def on_hold(machine: Machine, *, with_kernel: bool = True) -> list[str]:
    """The packages that someone has put on hold, and that an update of the driver would have to move."""
    bundles = (one for name, one in machine.packages.items() if BUNDLES.fullmatch(name))
    moving = (*members(machine), *bundles, *(kernels.metapackages(machine) if with_kernel else ()))
    return sorted({one.name for one in moving if one.held})


def installed(machine: Machine) -> DriverChoice | None:
    """The driver that is on the disk, in whatever state."""
    state = machine.driver
    module = state.next_kernel.module if state.next_kernel else None
    real = [package for package in members(machine) if not package.transitional]
    libraries = [package for package in real if _LIBRARY.fullmatch(package.name)]
    if state.runfile or (state.library and not libraries):
        flavour = (module.flavour if module else None) or state.loaded_flavour or "proprietary"
        return DriverChoice(state.library or state.on_disk or state.loaded or "0", flavour, "unmanaged")

    presigned = [found for package in real if (found := _PRESIGNED.fullmatch(package.name))]
    # Those that follow a kernel flavour from release to release.
    following = [found for found in presigned if not kernels.is_for_one_kernel(found[0])]
    sources = [
        (package, recipe["flavour"], found[1].removeprefix("-"))
        for recipe in catalog.driver_recipes(machine.os.id)
        for package in real
        if (found := re.fullmatch(recipe["module"], package.name))
    ]
    if not (presigned or sources):
        return None  # libraries alone come with a distribution's toolkit, and drive nothing
    built = [package for package, *_ in sources]
    version = max((versions.upstream(one.version) for one in libraries or built), key=versions.key, default=None)
    from_nvidia = any(_NVIDIA_ONLY.fullmatch(one.name) for one in real) or any(one.from_nvidia for one in built)
    if signed := bool(following or not sources):
        newest = (following or presigned)[-1]
        flavour, series = "open" if newest[2] else "proprietary", newest[1]
    else:
        _, flavour, series = sources[-1]
    source = "nvidia" if from_nvidia else "distro"
    return DriverChoice(version or state.on_disk or "0", flavour, source, signed=signed, series=series)


def is_headless(machine: Machine) -> bool:
    return any(name.startswith("nvidia-headless") for name in machine.packages)


def held_by_bundles(machine: Machine) -> list[str]:
    """
    The toolkits that came with one of `BUNDLES`. The bundle is removed along with its driver, and apt would then take
    them for unused.
    """
    bundled = any(map(BUNDLES.fullmatch, machine.packages))
    return [name for name in machine.packages if bundled and re.fullmatch(r"cuda-(toolkit|libraries)-\d+-\d+", name)]


def module_source(machine: Machine) -> str | None:
    """The installed package that DKMS builds the module from, as an argument for apt."""
    found = [one for one in members(machine) if _SELECTORS.fullmatch(one.name) and "-dkms" in one.name]
    return next((f"{one.name}={one.version}" for one in found if not one.transitional), None)


def switch(machine: Machine, archive: Archive, new: DriverChoice) -> Switch:
    """
    What to install and remove to move to a driver. Each part of the old one, such as a 32-bit library, gives way to the
    same part of the new one.
    """
    old = installed(machine)
    same_kind = old is not None and old.kind == new.kind
    unchanged = same_kind and old is not None and old.version == new.version
    if unchanged and module_source(machine) in new.packages and not any(one.unmet for one in members(machine)):
        return Switch(new.packages, ())  # only the module is built again
    parts: dict[str, list[str]] = {}
    for name in builds(archive, new):
        parts.setdefault(_part(name), []).append(name)
    asked = {argument.partition("=")[0] for argument in new.packages}
    install, remove = list(new.packages), []
    for package in members(machine):
        name = package.name
        if name in asked:
            continue
        if name.startswith("linux-"):
            # A pre-signed module takes one driver version, so those of the earlier kernels cannot stay.
            wanted = new.signed and any(_is_module_for(name, new, release) for release in new.kernels)
            if not (wanted or name.startswith("linux-signatures-") or (unchanged and _fits(name, new))):
                remove.append(name)
            continue
        if _SELECTORS.fullmatch(name):
            kept = same_kind and not (new.signed and "-dkms" in name)
            successor = name if kept and archive.build(new.source, name, new.version) else None
        else:
            successor = _counterpart(name, parts.get(_part(name), []), new)
        if successor:
            install.append(str(archive.build(new.source, successor, new.version)))
        if successor != name and not catalog.is_companion(name):
            remove.append(name)
    if same_kind:
        install += [
            str(archive.build(new.source, name, new.version))
            for name in _missing_dependencies(machine)
            if name in builds(archive, new)
        ]
    return Switch(tuple(dict.fromkeys(install)), tuple(remove))


def _missing_dependencies(machine: Machine) -> list[str]:
    """What the driver's parts depend on, and is not installed. While apt is broken, it adds nothing by itself."""
    missing = []
    for package in members(machine):
        if not package.unmet:
            continue
        for needed in re.findall(r"(?:^|, )([^\s,|]+)(?: \([^)]*\))?(?=,|$)", package.depends):
            name = f"{needed}:i386" if package.name.endswith(":i386") else needed
            # A pre-signed module provides the DKMS package, so that is missing only if apt says so.
            is_provided = "-dkms" in name and f"Depends: {name} " not in package.unmet
            if name not in machine.packages and not is_provided:
                missing.append(name)
    return missing


def builds(archive: Archive, driver: DriverChoice) -> dict[str, str]:
    """Every package that the driver's source has at its version, with the package's own version."""
    return {
        name: found[driver.version]
        for (source, name), found in archive.index.items()
        if source == driver.source and driver.version in found and catalog.is_driver_package(name)
    }


def _fits(name: str, driver: DriverChoice) -> bool:
    """Whether a package of pre-signed modules is of this driver's series and flavour."""
    kind = f"{driver.series}-open" if driver.flavour == "open" else driver.series
    return bool(re.match(rf"linux-(modules|objects)-nvidia-{kind}-(?!open|server)", name))


def _is_module_for(name: str, driver: DriverChoice, release: str) -> bool:
    return _fits(name, driver) and name.endswith(f"-{release}")


def _part(name: str) -> str:
    """A package's name without its series and flavour: libnvidia-gl-580:i386 gives libnvidia-gl:i386."""
    return _OPEN.sub("", _SERIES.sub("", name))


def _counterpart(name: str, candidates: list[str], new: DriverChoice) -> str | None:
    """The package, of the new driver's candidates, that takes the place of `name`."""
    if any(map(_OPEN.search, candidates)):
        candidates = [one for one in candidates if bool(_OPEN.search(one)) == (new.flavour == "open")]

    def fitness(one: str) -> tuple[bool, bool]:
        series = _SERIES.search(one)
        return (series[1] if series else "") == new.series, one == name

    return max(candidates, key=fitness, default=None)

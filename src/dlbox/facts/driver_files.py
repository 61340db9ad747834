"""Who owns the driver's libraries, and whether its packages' files are intact."""

import re

from dlbox import versions
from dlbox.facts import loader
from dlbox.facts.packages import unqualified
from dlbox.remote.probe import Probe, Readings

FILES = Probe("driver-files", "the driver's files")
_LIBRARY = re.compile(r".*/(lib[\w-]+)\.so\.(\d{3}\.[\d.]*\d)", re.ASCII)


def owners(readings: Readings) -> dict[str, str]:
    """The package that owns each of the driver's libraries and firmware files, by path."""
    rows = readings.rows(FILES, 3)
    return {re.sub("^/lib/", "/usr/lib/", path): unqualified(package) for _, package, path in rows if package}


def missing(readings: Readings) -> dict[str, str]:
    """The files of the driver's packages that are gone or empty, each with its package."""
    return {path: unqualified(package) for kind, package, path in readings.rows(FILES, 3) if kind == "missing"}


def packaged(readings: Readings) -> dict[str, str]:
    """The version of each library, such as libcuda, in the driver's packages."""
    found = (_LIBRARY.fullmatch(path) for path in owners(readings) if "/compat/" not in path)
    return {one[1]: one[2] for one in found if one}


def strays(readings: Readings, loaded: str | None) -> tuple[str, ...]:
    """
    The driver's libraries that no package owns, and that the loader uses or would use in place of the packaged ones,
    since ldconfig links the highest version in a folder. One that matches the loaded module works, and is left out.
    """
    owned, packaged_versions = owners(readings), packaged(readings)
    picked = [loader.without_stubs(readings, name) or "" for name in ("libcuda.so.1", "libnvidia-ml.so.1")]
    beside = [path for kind, _, path in readings.rows(FILES, 3) if kind == "present"]
    found = []
    for path in dict.fromkeys((*picked, *beside)):
        library = _LIBRARY.fullmatch(path)
        if not library or path in owned or library[1] not in packaged_versions:
            continue
        version, packaged_version = library[2], packaged_versions[library[1]]
        if version in (loaded, packaged_version):
            continue
        if path in picked or versions.key(version) > versions.key(packaged_version):
            found.append(path)
    return tuple(found)

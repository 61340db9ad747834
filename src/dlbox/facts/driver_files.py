"""Who owns the driver's libraries, and whether its packages' files are intact."""

import re

from dlbox import versions
from dlbox.facts import loader
from dlbox.facts.packages import unqualified
from dlbox.remote.probe import Probe, Readings

FILES = Probe("driver-files", "the driver's files")
_LIBRARY = re.compile(r".*/(lib[\w-]+)\.so\.(\d{3}\.[\d.]*\d)", re.ASCII)


def owners(readings: Readings) -> dict[str, str]:
    rows = readings.rows(FILES, 3)
    return {re.sub("^/lib/", "/usr/lib/", path): unqualified(package) for _, package, path in rows if package}


def missing(readings: Readings) -> dict[str, str]:
    return {path: unqualified(package) for kind, package, path in readings.rows(FILES, 3) if kind == "missing"}


def packaged(readings: Readings) -> dict[str, str]:
    """The version of each library, such as libcuda, in the driver's packages."""
    found = (_LIBRARY.fullmatch(path) for path in owners(readings) if "/compat/" not in path)
    return {one[1]: one[2] for one in found if one}


def strays(readings: Readings, loaded: str | None) -> tuple[str, ...]:
    """ldconfig links the highest version in a folder. One that matches the loaded module is what works, and is none."""
    owned, own = owners(readings), packaged(readings)
    picked = [loader.without_stubs(readings, name) or "" for name in ("libcuda.so.1", "libnvidia-ml.so.1")]
    beside = [path for kind, _, path in readings.rows(FILES, 3) if kind == "present"]
    return tuple(
        path
        for path in dict.fromkeys((*picked, *beside))
        if (found := _LIBRARY.fullmatch(path)) and path not in owned and found[1] in own
        if found[2] not in (loaded, own[found[1]])
        if path in picked or versions.key(found[2]) > versions.key(own[found[1]])
    )

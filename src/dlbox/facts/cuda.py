"""The CUDA toolkits on a host."""

import re
from collections.abc import Mapping

from dlbox import paths, versions
from dlbox.facts import loader, packages
from dlbox.facts.base import ProbeFact
from dlbox.records.libraries import CudaState, Toolkit
from dlbox.records.packages import Package
from dlbox.remote.probe import Probe, Readings

FOLDERS = Probe("toolkits", "its CUDA toolkits")


class Cuda(ProbeFact[CudaState]):
    """
    The `toolkits`, each with its `path`, `version` and `source`, the `default` one, and the `loader`'s entries in the
    order that they win.

    .. code:: python

        print([toolkit.version for toolkit in host.get_fact(Cuda).toolkits])
    """

    probes = (FOLDERS, packages.INSTALLED, loader.CACHE)

    def parse(self, readings: Readings) -> CudaState:
        installed, rows = packages.packages(readings), readings.rows(FOLDERS, 5)
        toolkits, layouts, names = {}, {}, folder_names(readings)
        for row, real, kind, compiler, define in rows:
            if row != "contents" or real not in names:
                continue
            path, version = names[real], toolkit_version(define)
            if kind.endswith("layout"):
                # After a release upgrade the links lead to another version than the folder's name says.
                layouts[path] = kind == "layout" and path == f"{paths.CUDA}-{version}"
            elif version and (source := _source(path, version, installed)):
                toolkits[path] = Toolkit(path, version, source, compiler or None)
        libraries = [row[0] for row in rows if row[0].startswith("/")]
        return CudaState(
            default=toolkit_names(readings).get(paths.CUDA),
            toolkits=tuple(sorted(toolkits.values(), key=lambda toolkit: versions.key(toolkit.version))),
            layouts=layouts,
            libraries=tuple(dict.fromkeys(libraries)),
            loader=loader.libraries(readings),
        )


def folder_names(readings: Readings) -> dict[str, str]:
    """
    Map each toolkit's real path to the name that it goes by. Labs move toolkits and /usr/local to other disks and link
    them back, so a name under /usr/local stays its name, and its other links are aliases.
    """
    rows, names = readings.rows(FOLDERS, 5), dict[str, str]()
    version = {real: toolkit_version(define) for kind, real, _, _, define in rows if kind == "contents"}
    listed = [(name, real, bool(is_link)) for kind, name, real, is_link, _ in rows if kind == "name"]
    for name, real, is_link in sorted(listed, key=lambda one: one[2]):
        if not is_link or name == f"{paths.CUDA}-{version.get(real)}":
            names.setdefault(real, name)
    return {real: real for name, real, _ in listed if name == paths.CUDA} | names


def toolkit_names(readings: Readings) -> dict[str, str]:
    """For each name under which a toolkit was found, the one that it goes by."""
    names = folder_names(readings)
    return {name: names[real] for kind, name, real, _ in readings.rows(FOLDERS, 4) if kind == "name" and real in names}


def toolkit_version(define: str) -> str | None:
    """A toolkit's version, such as 12.4, from the line of cuda.h that defines CUDA_VERSION."""
    found = re.search(r"CUDA_VERSION\s+(\d{4,5})\b", define)
    return f"{int(found[1]) // 1000}.{int(found[1]) % 1000 // 10}" if found else None


def _source(path: str, version: str, installed: Mapping[str, Package]) -> str | None:
    """Where a toolkit came from, or None if its package is only half installed."""
    package = installed.get("nvidia-cuda-toolkit" if path == "/usr" else f"cuda-nvcc-{version.replace('.', '-')}")
    if not package:
        return "manual"
    if not package.configured:
        return None
    return "distro" if path == "/usr" or "ubuntu" in package.version else "nvidia"

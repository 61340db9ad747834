"""The CUDA toolkits on a host."""

import re

from dlbox import paths, versions
from dlbox.facts import loader, packages
from dlbox.facts.base import ProbeFact
from dlbox.machine import CudaState, Toolkit
from dlbox.remote.probe import Probe, Readings

FOLDERS = Probe("toolkits")


class Cuda(ProbeFact[CudaState]):
    """
    Every toolkit, the one that /usr/local/cuda leads to, and the loader's entries for CUDA's libraries.

    .. code:: python

        [toolkit.version for toolkit in host.get_fact(Cuda).toolkits]
    """

    probes = (FOLDERS, packages.INSTALLED, loader.CACHE)

    def parse(self, readings: Readings) -> CudaState:
        installed = packages.packages(readings)
        default, toolkits, facades, libraries = None, {}, {}, []
        for kind, path, compiler, define in readings.rows(FOLDERS, 4):
            found = re.search(r"CUDA_VERSION\s+(\d{4,5})\b", define)
            version = f"{int(found[1]) // 1000}.{int(found[1]) % 1000 // 10}" if found else None
            if kind == "default":
                default = path
            elif kind.startswith("/"):
                libraries.append(kind)
            elif kind.endswith("facade"):
                # After a release upgrade the links lead to another version than the folder's name says.
                facades[path] = kind == "facade" and path == f"{paths.CUDA}-{version}"
            elif version:
                nvcc = "nvidia-cuda-toolkit" if path == "/usr" else f"cuda-nvcc-{version.replace('.', '-')}"
                if nvcc in installed and not installed[nvcc].configured:
                    continue
                own = path == "/usr" or (nvcc in installed and "ubuntu" in installed[nvcc].version)
                source = "manual" if nvcc not in installed else "distro" if own else "nvidia"
                toolkits[path] = Toolkit(path, version, source, compiler or None)
        return CudaState(
            default=default,
            toolkits=tuple(sorted(toolkits.values(), key=lambda toolkit: versions.key(toolkit.version))),
            facades=facades,
            libraries=tuple(dict.fromkeys(libraries)),
            loader=loader.libraries(readings),
        )

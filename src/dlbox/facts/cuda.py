"""The CUDA toolkits on a host."""

import re

from dlbox import paths, versions
from dlbox.facts import loader, packages
from dlbox.facts.base import Probe, ProbeFact, Readings
from dlbox.machine import CudaState, Toolkit

FOLDERS = Probe(
    "toolkits",
    rf"""
for folder in {paths.CUDA} {paths.CUDA}-* /usr; do
    cd -P "$folder" || continue
    [ "$folder" = {paths.CUDA} ] && printf 'default\t%s\n' "$PWD"
    [ "$folder" = {paths.CUDA} ] || [ ! -L "$folder" ] || continue
    [ -x bin/nvcc ] || continue
    kind=toolkit
    second=; {{ read -r first && [ "$first" = '#!/bin/sh' ] && read -r second; }} <bin/nvcc
    if [ "$second" = '# {paths.MARK}' ]; then
        kind=facade
        [ -z "$(find . -maxdepth 2 -xtype l ! -name '*cudnn*' -print -quit)" ] || kind=broken-facade
    fi
    compiler=; [ -x nvvm/bin/g++ ] && compiler=$(readlink nvvm/bin/g++)
    printf '%s\t%s\t%s\t' $kind "$PWD" "${{compiler##*/}}"
    grep -m 1 -E '^#\s*define\s+CUDA_VERSION\s' include/cuda.h || echo
done
cd {paths.CUDA}/lib64 && realpath -e libcudart.so.* libcublas.so.* libcudnn*.so.*
""",
)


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

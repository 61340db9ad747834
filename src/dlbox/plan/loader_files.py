"""The loader's configuration that a host should have."""

import re

from dlbox import paths
from dlbox.machine import Machine
from dlbox.plan.apt_files import Files, owned

_STUBS = re.compile(rb"^(?=[^#\n]*(?:cuda|nvidia|x86_64-linux)[^#\n]*/stubs\b)", re.MULTILINE)


def cuda_conf(machine: Machine) -> bytes:
    """Folders that someone listed in cuda.conf stay, after ours. The stubs never do."""
    now = machine.files.get(paths.LOADER_CONF)
    lines = (
        line.partition("#")[0].strip().strip("\ufeff").rstrip("/") for line in (now.text if now else "").splitlines()
    )
    others = (line for line in lines if line and "stubs" not in line.split("/"))
    return owned("".join(f"{folder}\n" for folder in dict.fromkeys([f"{paths.CUDA}/lib64", *others])))


def without_stubs(machine: Machine) -> Files:
    """Each of the loader's files that lists CUDA's stubs, with those lines commented out."""
    return {
        path: _STUBS.sub(b"# Disabled by dlbox: ", file.content)
        for path, file in machine.files.items()
        if path.startswith("/etc/ld.so.conf") and _STUBS.search(file.content)
    }

"""The loader's configuration that a host should have."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable

from dlbox import paths
from dlbox.configuration.apt_files import Files
from dlbox.configuration.marks import DISABLED, owned
from dlbox.records.machine import Machine
from dlbox.records.system import File
from dlbox.text import with_last_line_ended

_STUBS = re.compile(rb"^(?=[^#\n]*(?:cuda|nvidia|x86_64-linux|sbsa-linux)[^#\n]*/stubs\b)", re.MULTILINE)


def cuda_conf(now: File | None, toolkits: Iterable[str] = ()) -> bytes:
    """
    The loader's list of CUDA folders: the default toolkit, then whatever someone wrote there, then the other toolkits
    that must still load. A line with the stubs is commented out.
    """
    ours = owned(f"{paths.CUDA}/lib64\n")
    # The loader takes a byte order mark for part of a folder's name.
    lines = (now.content.removeprefix(BOM_UTF8) if now else b"").splitlines(keepends=True)
    theirs = (line for line in lines if line.strip().rstrip(b"/") not in ours.splitlines())
    content = ours + _STUBS.sub(DISABLED, b"".join(theirs))
    for folder in (f"{path}/lib64".encode() for path in toolkits):
        if folder not in content.split():
            content = with_last_line_ended(content) + folder + b"\n"
    return content


def without_stubs(machine: Machine) -> Files:
    """Each of the loader's files that lists CUDA's stubs, with those lines commented out."""
    return {
        path: _STUBS.sub(DISABLED, file.content)
        for path, file in machine.files.items()
        if path.startswith("/etc/ld.so.conf") and _STUBS.search(file.content)
    }

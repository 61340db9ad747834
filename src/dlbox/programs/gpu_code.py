"""
Fail unless an installed package, a wheel or a folder of object files holds native code for each compute capability.
It is sent to a host and run there, so it stands alone: python - PACKAGE 6.1 7.0
"""

from __future__ import annotations

import mmap
import struct
import sys
import zipfile
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Iterator

_FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_NATIVE = 2


def fat_binaries(data: bytes | mmap.mmap) -> Iterator[frozenset[int]]:
    """For each one in a file, the sm numbers of its native code. nvcc puts a magic word before it."""
    start = data.find(_FATBIN)
    while 0 <= start <= len(data) - 16:
        entry, native = start + 16, set()
        end = min(len(data), entry + struct.unpack_from("<Q", data, start + 8)[0])
        while entry + 32 <= end:
            kind, header, size, sm = struct.unpack_from("<H2xIQ12xI", data, entry)
            if header < 32:
                break
            if kind == _NATIVE:
                native.add(sm)
            entry += header + size
        yield frozenset(native)
        start = data.find(_FATBIN, start + 16)


def _files(where: str) -> list[Path]:
    if "/" in where:
        return list(Path(where).rglob("*.o"))
    spec = find_spec(where)
    folders = (spec.submodule_search_locations if spec else None) or []
    return [path for folder in folders for path in Path(folder).rglob("*.so*") if path.is_file()]


def _in_files(where: str) -> Iterator[frozenset[int]]:
    for path in (path for path in _files(where) if path.stat().st_size):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield from fat_binaries(data)


def _in_wheel(path: str) -> Iterator[frozenset[int]]:
    """Every file is read, which also checks it against the wheel's own checksums."""
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            data = wheel.read(name)
            if ".so" in name:
                yield from fat_binaries(data)


def problem(where: str, *capabilities: str, mostly: bool = True) -> str | None:
    is_wheel = where.endswith(".whl")
    try:
        found = list(_in_wheel(where) if is_wheel else _in_files(where))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        return f"the wheel is truncated or damaged ({error})."
    for capability in capabilities:
        card = int(capability.replace(".", ""))
        native = sum(any(sm // 10 == card // 10 and sm <= card for sm in one) for one in found)
        if not native:
            held = ", ".join(f"sm_{sm}" for sm in sorted(set().union(*found))) or "none"
            what = "the wheel" if is_wheel else "the build"
            return f"{what} has no code for compute capability {capability}. It holds: {held}."
        # Some kernels are written for one card alone, but never most of them.
        if mostly and 2 * native < len(found):
            return f"only {native} of {len(found)} kernels have code for compute capability {capability}."
    return None


def main(where: str, *capabilities: str, mostly: bool = True) -> None:
    if found := problem(where, *capabilities, mostly=mostly):
        sys.exit(f"error: {found}")


if __name__ == "__main__":
    main(*sys.argv[1:])

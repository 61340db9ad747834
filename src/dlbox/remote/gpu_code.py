"""
Fail unless an installed package holds native code for each compute capability. It is sent to a host and run by a
venv's own Python, so it stands alone: python - PACKAGE 6.1 7.0
"""

from __future__ import annotations

import mmap
import struct
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Iterator

_FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_NATIVE = 2


def targets(path: Path) -> Iterator[int]:
    """The sm number of each piece of native code in a file. nvcc packs them in fat binaries, after a magic word."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_FATBIN)
        while 0 <= start <= len(data) - 16:
            entry = start + 16
            end = min(len(data), entry + struct.unpack_from("<Q", data, start + 8)[0])
            while entry + 32 <= end:
                kind, header, size, sm = struct.unpack_from("<H2xIQ12xI", data, entry)
                if header < 32:
                    break
                if kind == _NATIVE:
                    yield sm
                entry += header + size
            start = data.find(_FATBIN, start + 16)


def main(package: str, *capabilities: str) -> None:
    spec = find_spec(package)
    folders = (spec.submodule_search_locations if spec else None) or []
    files = [path for folder in folders for path in Path(folder).rglob("*.so*") if path.is_file()]
    found = {sm for path in files if path.stat().st_size for sm in targets(path)}
    for capability in capabilities:
        card = int(capability.replace(".", ""))
        if not any(sm // 10 == card // 10 and sm <= card for sm in found):
            held = ", ".join(f"sm_{sm}" for sm in sorted(found)) or "none"
            sys.exit(f"error: the wheel has no code for compute capability {capability}. It holds: {held}.")


if __name__ == "__main__":
    main(*sys.argv[1:])

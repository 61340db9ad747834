"""The text in a shared library: the names that it links to, and those that it may open later."""

from __future__ import annotations

import struct
from pathlib import Path

# The constants of a library that is larger than this are mostly data for kernels.
_LARGEST_BYTES = 32 * 2**20


def strings(path: Path) -> tuple[bytes, bytes]:
    """The sections .dynstr and .rodata. Each is empty if the file is no 64-bit ELF, or lacks it."""
    try:
        with path.open("rb") as file:

            def read(offset: int, size: int) -> bytes:
                file.seek(offset)
                return file.read(min(size, _LARGEST_BYTES))

            magic, table, count, of_names = struct.unpack("<5s35xQ12xHH", file.read(64))
            sections = list(
                struct.iter_unpack("<I20xQQ24x", read(table, 64 * count) if magic == b"\x7fELF\x02" else b"")
            )
            names = read(*sections[of_names][1:])
            found = {names[name : names.index(0, name)]: place for name, *place in sections}
            linked, constants = (read(*found[name]) if name in found else b"" for name in (b".dynstr", b".rodata"))
            return linked, constants
    except (OSError, struct.error, IndexError, ValueError):
        return b"", b""

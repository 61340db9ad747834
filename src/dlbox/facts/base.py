"""Run many small shell probes as one command, and hand their output to a pure parser."""

import base64
import binascii
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from pyinfra.api import FactBase
from pyinfra.api.exceptions import FactProcessError

from dlbox import paths

T = TypeVar("T")

OUTPUT_LIMIT = 16 * 2**20
PREFIX = "dlbox:"
_END = "end"
# What parts one probe's output from the next. No file on a host can hold it by design or by chance.
_SEPARATOR = f"dlbox-{secrets.token_hex(8)}"

# Output travels as base64: pyinfra silently cuts a command's output at the first byte that is not UTF-8.
# `memo` keeps the answer of a slow command about a file, in memory, until that file changes.
_PRELUDE = f"""\
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
memo() {{
    memo_file={paths.MEMO}/$1-$(stat -Lc %d-%i-%s-%.9Y-%.9Z "$2") || return
    if [ -e "$memo_file" ]; then
        while IFS= read -r memo_text; do printf '%s\\n' "$memo_text"; done <"$memo_file"; return
    fi
    memo_text=$("$1" "$2") || return
    printf '%s\\n' "$memo_text"
    mkdir -p -m 700 {paths.MEMO} && printf '%s\\n' "$memo_text" >"$memo_file.$$" && mv "$memo_file.$$" "$memo_file"
}}
"""

_PLACEHOLDERS = re.compile(
    r"|\[?n/a\]?|none|null|unknown.*|\[.*\]|<.*>|not (specified|available|applicable|present|supported).*"
    r"|default string|to be filled.*|o\.?e\.?m\.?|system (product name|manufacturer|version)"
    r"|(base ?board|type2 - board) (product name|manufacturer|vendor name).*|x\.x|-+|graphics device",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Probe:
    """A piece of shell that only reads. Its errors and exit status are ignored: no output means unknown."""

    name: str
    script: str
    # How much longer than an ordinary read it may take.
    extra_seconds: int = 0


class Readings:
    def __init__(self, raw: Mapping[str, bytes]) -> None:
        self._raw = raw

    def bytes(self, probe: Probe) -> bytes:
        return self._raw.get(probe.name, b"")

    def text(self, probe: Probe) -> str:
        return clean(self.bytes(probe))

    def rows(self, probe: Probe, columns: int) -> Iterator[list[str]]:
        """Its lines split at tabs, padded to `columns`."""
        for line in self.text(probe).split("\n"):
            if line.strip():
                yield (line.split("\t", columns - 1) + [""] * columns)[:columns]


class ProbeFact(FactBase[T]):
    probes: ClassVar[tuple[Probe, ...]]

    def parse(self, readings: Readings) -> T:
        raise NotImplementedError

    def command(self) -> str:
        return script(self.probes)

    def process(self, output: list[str]) -> T:
        return self.parse(decode(output))


def script(probes: tuple[Probe, ...]) -> str:
    """Starting processes is most of what a snapshot costs, so all probes share one encoder."""
    parts = "".join(f"echo {_SEPARATOR}{probe.name}\n(\n{probe.script.strip()}\n)\n" for probe in dict.fromkeys(probes))
    return (
        f"{_PRELUDE}printf '\\n{PREFIX}'\n{{\n{parts}echo {_SEPARATOR}{_END}\n}} 2>/dev/null </dev/null"
        f" | head -c {OUTPUT_LIMIT + 1} | base64 -w0; echo"
    )


def decode(output: list[str]) -> Readings:
    # Any other line is a login script talking.
    encoded = next((line.strip() for line in reversed(output) if line.startswith(PREFIX)), "")
    try:
        stream = base64.b64decode(encoded.removeprefix(PREFIX), validate=True)
    except (binascii.Error, ValueError):
        stream = b""
    sections = (part.partition(b"\n") for part in stream.split(_SEPARATOR.encode())[1:])
    raw = {name.decode(errors="replace"): content for name, _, content in sections}
    if len(stream) > OUTPUT_LIMIT:
        largest = max(raw, key=lambda name: len(raw[name]), default="everything")
        raise FactProcessError(f"The host's answer is over {OUTPUT_LIMIT >> 20} MiB, most of it about {largest!r}.")
    if _END not in raw:
        raise FactProcessError("The host's answer was cut short. Check the connection and run again.")
    return Readings(raw)


def clean(content: bytes) -> str:
    """Text as any editor may have saved it."""
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def known(value: str | None) -> str | None:
    """The value, unless it is garbage or a vendor's way of saying nothing."""
    text = (value or "").strip(" \t\n\0")
    if "\ufffd" in text or not text.isprintable() or _PLACEHOLDERS.fullmatch(text):
        return None
    return text


def number(value: str | None) -> float | None:
    """The number that a value such as "16x" or "8.0 GT/s PCIe" starts with."""
    found = re.match(r"\d{1,12}(\.\d+)?(?![\d.,])", known(value) or "", re.ASCII)
    return float(found[0]) if found else None


def integer(value: str | None) -> int | None:
    found = number(value)
    return None if found is None else int(found)


def pci_address(value: str | None) -> str | None:
    """The kernel's spelling of an address such as 00000000:0A:00.0 or 0a:00.0."""
    found = re.fullmatch(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", (value or "").strip().lower())
    return f"{int(found[1] or '0', 16):04x}:{found[2]}" if found else None

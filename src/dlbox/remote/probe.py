"""Run many scripts that only read as one command, and tell their answers apart."""

import base64
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from dlbox.errors import HostError
from dlbox.remote.script import Script
from dlbox.text import decode

OUTPUT_LIMIT = 16 * 2**20
_END = "end"
# What parts one probe's output from the next. No file on a host can hold it by design or by chance.
MARKER = f"dlbox-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Probe:
    """The script read/NAME.sh. Its errors and its exit status are ignored: no output means unknown."""

    name: str
    arguments: tuple[str | int | bytes | Script | None, ...] = ()
    # How much longer than an ordinary read it may take.
    extra_seconds: int = 0


class Readings:
    def __init__(self, raw: Mapping[str, bytes]) -> None:
        self._raw = raw

    def __contains__(self, probe: Probe) -> bool:
        return probe.name in self._raw

    def bytes(self, probe: Probe) -> bytes:
        return self._raw.get(probe.name, b"")

    def text(self, probe: Probe) -> str:
        return decode(self.bytes(probe))

    def rows(self, probe: Probe, columns: int) -> Iterator[list[str]]:
        """Its lines split at tabs, padded to `columns`."""
        for line in self.text(probe).split("\n"):
            if line.strip():
                yield (line.split("\t", columns - 1) + [""] * columns)[:columns]


def command(probes: Iterable[Probe], *, may_remember: bool = False) -> str:
    """With `may_remember`, the host keeps the answers of slow commands in memory."""
    named = ((probe.name, Script(f"read/{probe.name}", *probe.arguments)) for probe in dict.fromkeys(probes))
    return Script("probes", MARKER, OUTPUT_LIMIT + 1, may_remember, *(part for pair in named for part in pair)).text


def payload(output: Iterable[str]) -> bytes:
    """What a script sent as base64 between two markers. Any other line is a login script talking."""
    try:
        return base64.b64decode("".join("".join(output).split(MARKER)[1:2]))
    except ValueError:
        return b""


def readings(output: Iterable[str]) -> Readings:
    stream = payload(output)
    sections = (part.partition(b"\n") for part in stream.split(MARKER.encode())[1:])
    raw = {decode(name): content for name, _, content in sections}
    if len(stream) > OUTPUT_LIMIT:
        largest = max(raw, key=lambda name: len(raw[name]), default="everything")
        raise HostError(f"The host's answer is over {OUTPUT_LIMIT >> 20} MiB, most of it about {largest!r}.")
    if _END not in raw:
        raise HostError("The host's answer was cut short. Check the connection and run again.")
    return Readings(raw)

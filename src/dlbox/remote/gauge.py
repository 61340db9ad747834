"""Tell how far a change has come, from what it has left on the host so far."""

from dataclasses import dataclass

from dlbox.progress import Progress
from dlbox.remote.probe import Probe, Readings
from dlbox.text import without_passwords


@dataclass(frozen=True)
class Gauge:
    """What a change is expected to do. With no `path`, only the last line of its log can be shown."""

    phase: str = ""
    # The file or the folder that it fills, and with how many bytes.
    path: str = ""
    total: int | None = None
    # Whether the path is a cache that holds other things too. Only its growth counts, and the total is an estimate.
    is_cache: bool = False
    # How many times dpkg will then unpack, set up or remove a package.
    dpkg_steps: int = 0


class Meter:
    """Turns repeated readings of a host into the progress of one change. `probe` is the read to repeat."""

    def __init__(self, gauge: Gauge, log: str = "") -> None:
        self._gauge = gauge
        # What a cache held beforehand is learnt from the first reading.
        self._bytes_before = None if gauge.is_cache else 0
        self.probe = Probe("progress", "how far it has come", path=gauge.path, log=log)

    def progress(self, readings: Readings) -> Progress:
        gauge = self._gauge
        said = dict(line.partition("\t")[::2] for line in readings.text_if_known(self.probe).split("\n"))
        last_line = without_passwords(said.get("last", "").strip())[:110]
        if gauge.dpkg_steps and (steps := int(said.get("dpkg") or 0)):
            return Progress("installing", steps, gauge.dpkg_steps, is_in_bytes=False, last_line=last_line)
        if "bytes" not in said:
            return Progress(last_line=last_line)
        held = int(said["bytes"] or 0)
        if self._bytes_before is None:
            self._bytes_before = held
        done = max(0, held - self._bytes_before)
        if gauge.total and not gauge.is_cache:  # a folder's own entries take some bytes too
            done = min(done, gauge.total)
        return Progress(gauge.phase, done, gauge.total, is_rough=gauge.is_cache, last_line=last_line)

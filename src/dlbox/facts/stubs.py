"""Places that put CUDA's stub libraries on a run-time path. /etc/ld.so.conf.d is read with the other files."""

from dlbox.remote.probe import Probe, Readings

STUBS = Probe("stubs")


def links(readings: Readings) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for kind, path in readings.rows(STUBS, 2) if kind == "link"))


def scripts(readings: Readings) -> tuple[str, ...]:
    return tuple(path for path, _ in readings.rows(STUBS, 2) if path.startswith("/"))

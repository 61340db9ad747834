"""Which files the dynamic loader really gives for the GPU libraries."""

from dlbox.records.libraries import Library
from dlbox.remote.probe import Probe, Readings

CACHE = Probe("loader", "the loader's cache")


def libraries(readings: Readings) -> tuple[Library, ...]:
    return tuple(Library(path.rpartition("/")[2], path, file or None) for path, file in readings.rows(CACHE, 2))


def without_stubs(readings: Readings, soname: str) -> str | None:
    """The file that the loader would give for a soname if CUDA's stubs were not in its cache."""
    files = (entry.file for entry in libraries(readings) if entry.soname == soname)
    return next((file for file in files if "/stubs/" not in (file or "")), None)


def resolve(readings: Readings, soname: str) -> str | None:
    return next((entry.file for entry in libraries(readings) if entry.soname == soname), None)

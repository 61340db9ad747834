"""Links named libcuda.so.1 beside CUDA's stubs, through which a program can load a stub in place of the driver."""

from dlbox.remote.probe import Probe, Readings

STUBS = Probe("stubs", "the links to CUDA's stubs")


def links(readings: Readings) -> tuple[str, ...]:
    """Those that no package owns, each under one of its names."""
    rows = readings.rows(STUBS, 3)
    owned = {folder for _, folder, is_owned in rows if is_owned}
    return tuple({folder: link for link, folder, _ in rows if folder not in owned}.values())

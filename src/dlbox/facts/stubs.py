"""Links named libcuda.so.1 beside CUDA's stubs, through which a program can load a stub in place of the driver."""

from dlbox.remote.probe import Probe, Readings

STUBS = Probe("stubs", "the links to CUDA's stubs")


def links(readings: Readings) -> tuple[str, ...]:
    """The links that no package owns. One in a folder with several names is given only once."""
    rows = readings.rows(STUBS, 3)
    owned = {folder for _, folder, is_owned in rows if is_owned}
    return tuple({folder: link for link, folder, _ in rows if folder not in owned}.values())

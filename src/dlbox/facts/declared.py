"""The files and links that the steps declare."""

import io
import tarfile
from collections.abc import Iterable

from dlbox.records.system import File
from dlbox.remote.probe import Probe, Readings
from dlbox.unknown import Cause, Unknown, Unreadable


def files_probe(patterns: Iterable[str] = ()) -> Probe:
    return Probe("files", "its configuration files", *patterns)


def links_probe(patterns: Iterable[str] = ()) -> Probe:
    return Probe("links", "its links", *patterns)


def files(readings: Readings) -> dict[str, File]:
    found, probe = {}, files_probe()
    try:
        with tarfile.open(fileobj=io.BytesIO(readings.bytes(probe)), mode="r:") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    found[member.name] = File(content.read(), member.mode)
    except tarfile.TarError as error:
        raise Unreadable(Unknown(probe.what, Cause.FAILED, f"tar's archive is damaged: {error}")) from None
    return found


def links(readings: Readings) -> dict[str, str]:
    return {path: target for path, target in readings.rows(links_probe(), 2) if path != "mount"}


def mounts(readings: Readings) -> tuple[str, ...]:
    return tuple(path for kind, path in readings.rows(links_probe(), 2) if kind == "mount")

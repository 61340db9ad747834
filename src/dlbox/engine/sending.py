"""Get a script the file that it works on: from a URL, from a git repository, or from the controller."""

from pathlib import Path

from dlbox import paths
from dlbox.controller import downloads
from dlbox.controller import files as controller_files
from dlbox.remote.gauge import Gauge
from dlbox.remote.script import Script, download_arguments, login_apart
from dlbox.resources import Source
from dlbox.session import Session
from dlbox.text import without_passwords


def with_file(session: Session, source: Source, script: Script) -> Script:
    """The script with its file as $FILE. The host fetches it, unless it is on the controller or must go through it."""
    settings, location, checksum = session.settings, source.location, source.sha256
    fetch = None
    if isinstance(location, str) and settings.download_via != "controller":
        fetch = _fetch_on_host(location, source.ref, settings.proxy)
    elif isinstance(location, str) and source.ref:
        location = downloads.export_commit(location, source.ref, settings.proxy)
    elif isinstance(location, str):
        assert checksum, "whatever is downloaded has a checksum"
        location = downloads.download(location, checksum, settings.proxy, session.connection.log)
    if isinstance(location, Path):
        checksum = checksum or controller_files.sha256(location)
    folder = _folder_for(checksum)
    if isinstance(location, Path):
        session.reader.shell.upload(str(location), f"{folder}/file")
    shown = without_passwords(str(source.location))
    return Script("change/with-file", folder=folder, fetch=fetch, checksum=checksum, shown=shown, script=script)


def download_gauge(source: Source) -> Gauge:
    """
    How to measure the host's download of a source. A file on the controller has no gauge, since it has been uploaded by
    the time that its change begins.
    """
    return Gauge("", _folder_for(source.sha256)) if isinstance(source.location, str) else Gauge()


def _folder_for(checksum: str | None) -> str:
    return f"{paths.STATE}/incoming-{(checksum or 'source')[:16]}"


def _fetch_on_host(url: str, ref: str | None, proxy: str | None) -> Script:
    if ref:
        return Script("change/export-commit", ref=ref, proxy=proxy, **login_apart(url))
    return Script("change/download", **download_arguments(url, proxy))

"""The controller's own files: where they lie, their checksums, and how they are written."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from dlbox.errors import HostError


def folder(variable: str, default: str, name: str) -> Path:
    """A folder of dlbox's under one of the XDG base directories."""
    return Path(os.environ.get(variable) or Path.home() / default, "dlbox", name)


def sha256(path: Path) -> str:
    status = path.stat()
    return _sha256(path, status.st_mtime_ns, status.st_size)


@cache
def _sha256(path: Path, *_version: int) -> str:
    """Compute a checksum. `_version` is there only so that the cache misses once the file has changed."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def setting_file(key: str, path: str) -> Path:
    """The file that the setting dlbox_KEY names, which must be readable."""
    found = Path(path).expanduser()
    if not found.is_file() or not os.access(found, os.R_OK):
        raise HostError(f"dlbox_{key} is {found}, but the controller has no such file to read.")
    return found


@contextmanager
def producing(target: Path) -> Iterator[None]:
    """
    Lock a file while it is being made, against other hosts and other controllers. The lock is polled, so that the other
    hosts go on.
    """
    from filelock import FileLock  # slow to import, and seldom needed

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            yield
    except OSError as error:
        raise HostError(f"The controller cannot write {target}: {error.strerror or error}.") from None


def digest_of_setting(key: str, path: str) -> str:
    """The checksum of the file that a setting names."""
    return sha256(setting_file(key, path))

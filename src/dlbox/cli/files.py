"""The files that commands write on the controller."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import click


def replace_file(path: Path, content: bytes, *, make_folder: bool = False) -> None:
    """Write a file in one step, so that nobody ever meets half of it. A device or a pipe is simply written to."""
    try:
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            path.write_bytes(content)
            return
        _replace(path.resolve(), content)
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"wrote {path}", err=True)


def _replace(path: Path, content: bytes) -> None:
    """Write a draft and rename it over the file. The draft is never more readable, since it may hold secrets."""
    old = path.stat() if path.exists() else None
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.touch(0o600 if old else 0o666, exist_ok=False)
    try:
        partial.write_bytes(content)
        if old:
            _copy_access(old, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, path: Path) -> None:
    """Give a file the old one's group, owner and mode, as far as this user may."""
    with suppress(PermissionError):
        os.chown(path, -1, old.st_gid)
        os.chown(path, old.st_uid, -1)
    mode = stat.S_IMODE(old.st_mode)
    if path.stat().st_gid != old.st_gid:  # another group gets only what everyone has
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    path.chmod(mode)

"""The files that commands write on the controller."""

from pathlib import Path

import click


def replace_file(path: Path, content: bytes, *, make_folder: bool = False) -> None:
    """In one step, so that neither a reader nor a full disk ever meets half of it. A device is simply written to."""
    try:
        if make_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            path.write_bytes(content)
            return
        real = path.resolve()
        (partial := real.with_name(f".{real.name}.partial")).write_bytes(content)
        if real.exists():
            partial.chmod(real.stat().st_mode)
        partial.replace(real)
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"wrote {path}", err=True)

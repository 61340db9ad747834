"""`dlbox init`: write an inventory and the playbooks, for use outside the checkout."""

from pathlib import Path

import click

_PACKAGE = Path(__file__).parent.parent
_NAMES = ("inventory.py", "deploys/*.py", "facts/*.py", "benchmarks/verify.py")


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def init(directory: Path) -> None:
    """Write inventory.py, the playbooks and facts/ into DIRECTORY. Files that exist are kept."""
    # A wheel carries copies of the checkout's own files. An editable install uses the originals.
    origin = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent.parent
    for source in sorted(path for pattern in _NAMES for path in origin.glob(pattern)):
        target = directory / source.relative_to(origin)
        if target.exists():
            click.echo(f"kept  {target}")
            continue
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.read_bytes())
        except OSError as error:
            raise click.ClickException(f"Cannot write {target}: {error.strerror}.") from None
        click.echo(f"wrote {target}")
    click.echo(f"\nList your hosts in inventory.py. Then, in {directory}: pyinfra inventory.py deploys/dl_box.py")

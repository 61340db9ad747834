"""`dlbox report`: the whole fleet as one page, or as JSON or CSV."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from dlbox.cli.options import fleet_options


@click.command()
@click.argument("inventory")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The file to write.  [default: fleet.html; for --json and --csv, standard output]",
)
@click.option("--csv", "as_csv", is_flag=True, help="The fleet's table as CSV.")
@fleet_options
def report(
    inventory: str, output: Path | None, as_csv: bool, limit: tuple[str, ...], data: dict[str, Any], as_json: bool
) -> None:
    """Write a page that shows every host in INVENTORY. Changes no host. Exits 1 if one has an error."""
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if output and not output.parent.is_dir():
        raise click.BadParameter(f"There is no folder {output.parent}.", param_hint="--output")
    from dlbox.cli.fleet import visit

    # isort: split
    from dlbox.engine.doctor import compare, examine, unreachable
    from dlbox.report import fleet, page

    hosts = compare(visit(inventory, limit, data, examine, unreachable))
    if as_json:
        text = json.dumps(fleet.as_json(hosts), indent=2) + "\n"
    elif as_csv:
        text = fleet.as_csv(hosts)
    else:
        text, output = page.render(hosts), output or Path("fleet.html")
    if output:
        _replace(output, text)
        click.echo(f"wrote {output}", err=True)
    else:
        click.echo(text, nl=False)
    sys.exit(any(finding.severity == "error" for host in hosts.values() for finding in host.findings) * 1)


def _replace(path: Path, text: str) -> None:
    """A web server, or a full disk, never leaves a reader with half a page."""
    partial = path.with_name(f".{path.name}.partial") if path.is_file() and not path.is_symlink() else path
    try:
        partial.write_bytes(text.encode())
        if partial != path:
            partial.chmod(path.stat().st_mode)
            partial.replace(path)
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None

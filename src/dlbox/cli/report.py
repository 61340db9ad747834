"""`dlbox report`: the whole fleet as one page, or as JSON, CSV or metrics."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from dlbox.cli.files import replace_file
from dlbox.cli.options import fleet_options


@click.command()
@click.argument("inventory")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The file to write.  [default: fleet.html; for the other formats, standard output]",
)
@click.option("--csv", "as_csv", is_flag=True, help="The fleet's table as CSV.")
@click.option("--prometheus", is_flag=True, help="Metrics for node_exporter's textfile collector.")
@fleet_options
def report(
    inventory: str,
    output: Path | None,
    as_csv: bool,
    prometheus: bool,
    limit: tuple[str, ...],
    data: dict[str, Any],
    as_json: bool,
) -> None:
    """Write a page that shows every host in INVENTORY. Changes no host. Exits 1 if one has an error."""
    if as_csv + as_json + prometheus > 1:
        raise click.UsageError("Give only one of --csv, --json and --prometheus.")
    if output and not output.parent.is_dir():
        raise click.BadParameter(f"There is no folder {output.parent}.", param_hint="--output")
    from dlbox.cli.fleet import visit

    # isort: split
    from dlbox.engine.doctor import compare, examine, unreachable
    from dlbox.report import fleet, page

    hosts = compare(visit(inventory, limit, data, partial(examine, also=("workload", "recent")), unreachable))
    if as_json:
        text = json.dumps(fleet.as_json(hosts), indent=2) + "\n"
    elif as_csv:
        text = fleet.as_csv(hosts)
    elif prometheus:
        from dlbox.report import metrics

        text = metrics.render(hosts)
    else:
        text, output = page.render(hosts), output or Path("fleet.html")
    if output:
        replace_file(output, text.encode())
    else:
        click.echo(text, nl=False)
    sys.exit(any(finding.severity == "error" for host in hosts.values() for finding in host.findings) * 1)

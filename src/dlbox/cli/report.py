"""`dlbox report`: the whole fleet as one page, or as JSON, CSV or metrics."""

import json
from functools import partial
from pathlib import Path

import click

from dlbox.cli.files import replace_file
from dlbox.cli.runner import Runner, fleet_command


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The file to write.  [default: fleet.html; for the other formats, standard output]",
)
@click.option("--csv", "as_csv", is_flag=True, help="The fleet's table as CSV.")
@click.option("--prometheus", is_flag=True, help="Metrics for node_exporter's textfile collector.")
@fleet_command
def report(runner: Runner, output: Path | None, as_csv: bool, prometheus: bool) -> None:
    """Write a page that shows every host in INVENTORY. Changes no host. Exits 1 if one has an error."""
    if as_csv + runner.as_json + prometheus > 1:
        raise click.UsageError("Give only one of --csv, --json and --prometheus.")
    if output and not output.parent.is_dir():
        raise click.BadParameter(f"There is no folder {output.parent}.", param_hint="--output")
    chosen = runner.fleet()
    from dlbox.commands.doctor import compare, examine, unreachable
    from dlbox.records.reads import Extra, Reads
    from dlbox.report import fleet, page

    also = Reads(extras=(Extra.WORKLOAD, Extra.RECENT))
    hosts = compare(chosen.visit(partial(examine, also=also), unreachable))
    if runner.as_json:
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
    runner.finish(has_error=any(one.severity == "error" for host in hosts.values() for one in host.findings))

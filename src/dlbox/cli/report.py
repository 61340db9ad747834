"""`dlbox report`: the whole fleet as one page, or as JSON, CSV or metrics."""

import json
from functools import partial
from pathlib import Path

import click

from dlbox.cli import lab
from dlbox.cli.files import replace_file
from dlbox.cli.runner import Runner, fleet_command, tell
from dlbox.text import several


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
    """
    Write a page that shows every host. Changes no host. Exits 1 if one has an error.
    The page needs no network and no other file. A file is replaced in one step, so no reader meets half of it.

    The CSV has the page's table, with `'` before any cell that a spreadsheet would run. In the JSON, a host has the
    table's columns, and `findings`, `survey`, `stack`, `gpus`, `pcie`, `results`, `usage`, `updates` and
    `recent_changes`.

    For each `host`, the metrics are `dlbox_up`, `dlbox_findings` by `code` and `severity`, `dlbox_stack_info`,
    `dlbox_verified`, `dlbox_reboot_pending` and `dlbox_updates_waiting`. For each `gpu`, they are `dlbox_gpu_jobs`,
    `dlbox_gpu_load_ratio`, `dlbox_gpu_memory_used_bytes`, `dlbox_gpu_memory_bytes` and `dlbox_gpu_temperature_celsius`.
    `dlbox_report_timestamp_seconds` tells when the fleet was read.
    """
    if as_csv + runner.as_json + prometheus > 1:
        raise click.UsageError("Give only one of --csv, --json and --prometheus.")
    if output and not output.parent.is_dir():
        raise click.BadParameter(f"There is no folder {output.parent}.", param_hint="--output")
    is_page = not (as_csv or runner.as_json or prometheus)
    output = output or (Path("fleet.html") if is_page else None)
    if output and lab.find() not in (None, Path.cwd()):  # the hosts are visited from the lab's own folder
        output = output.absolute()
    chosen = runner.fleet()
    from dlbox.commands.doctor import compare, examine, unreachable
    from dlbox.records.reads import Extra, Reads
    from dlbox.report import fleet, page

    also = Reads(extras=(Extra.WORKLOAD, Extra.RECENT))
    hosts = compare(chosen.visit(partial(examine, also=also), unreachable), runner.commands)
    if runner.as_json:
        whole = fleet.as_json(hosts)
        whole["hosts"] = {name: runner.commands.completed_json(one, name) for name, one in whole["hosts"].items()}
        text = json.dumps(whole, indent=2) + "\n"
    elif as_csv:
        text = fleet.as_csv(hosts)
    elif prometheus:
        from dlbox.report import metrics

        text = metrics.render(hosts)
    else:
        text = page.render(hosts, runner.commands)
    if output:
        replace_file(output, text.encode())
    else:
        click.echo(text, nl=False)
    failing = [name for name, host in hosts.items() if any(one.severity == "error" for one in host.findings)]
    if failing:
        tell(f"Errors on {several(failing)}. See `{runner.commands.of('doctor', failing)}`.")
    runner.finish(has_error=bool(failing))

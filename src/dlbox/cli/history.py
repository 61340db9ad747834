"""`dlbox history`: what dlbox has done to each host."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli.options import fleet_options
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.journal import Run


@click.command()
@click.argument("inventory")
@fleet_options
def history(inventory: str, limit: tuple[str, ...], data: dict[str, Any], as_json: bool) -> None:
    """List each host's runs, oldest first, and what they changed. Changes nothing."""
    from dlbox.cli.fleet import visit

    # isort: split
    from dlbox.engine.lookups import read_runs

    answers: dict[str, list[Run] | str] = visit(inventory, limit, data, read_runs, str)
    if as_json:
        hosts = {
            name: {"error": runs, "runs": []}
            if isinstance(runs, str)
            else {"error": None, "runs": [run.to_json() for run in runs]}
            for name, runs in answers.items()
        }
        click.echo(json.dumps({"format": 1, "hosts": hosts}, indent=2))
    else:
        for name, runs in answers.items():
            click.secho(name, bold=True)
            lines = [runs] if isinstance(runs, str) else [line for run in runs for line in _lines(run)]
            click.echo(printable("\n".join(f"  {line}" for line in lines or ["dlbox has changed nothing here."])))
    sys.exit(any(isinstance(runs, str) for runs in answers.values()) * 1)


def _lines(run: "Run") -> list[str]:
    remark = " (undone)" if run.undone else "" if run.is_journalled else " (not in the journal, so it cannot be undone)"
    words = {0: "", None: " (unfinished)"}
    return [run.id + remark, *(f"    {one.change}{words.get(one.status, ' (failed)')}" for one in run.entries)]

"""`dlbox doctor`: say what is wrong with each host, and change nothing."""

import json
import sys
from functools import partial
from typing import Any

import click

from dlbox.cli.options import fleet_options


@click.command()
@click.argument("inventory")
@click.option("--drift", is_flag=True, help="For cron: leave apt's servers alone, and exit 3 if a deploy would act.")
@click.option(
    "--playbook",
    type=click.Path(exists=True, dir_okay=False),
    help="Look for drift from this playbook, not from dl_box.",
)
@fleet_options
def doctor(
    inventory: str, drift: bool, playbook: str | None, limit: tuple[str, ...], data: dict[str, Any], as_json: bool
) -> None:
    """List each host's findings, with their fixes. Changes nothing. Exits 1 if a host has an error."""
    from dlbox.cli.fleet import visit

    # isort: split
    from dlbox.bridge.playbook import pending
    from dlbox.engine.doctor import compare, examine, unreachable

    look = partial(examine, ask_repositories=not drift, pending=partial(pending, playbook) if playbook else None)
    fleet = compare(visit(inventory, limit, data, look, unreachable))
    if as_json:
        hosts = {name: {"findings": [finding.to_json() for finding in one.findings]} for name, one in fleet.items()}
        click.echo(json.dumps({"hosts": hosts}, indent=2))
    else:
        from dlbox.report import terminal

        console = terminal.console()
        for name, one in fleet.items():
            serious = [finding for finding in one.findings if finding.severity != "info"]
            if serious or not drift:
                console.print(terminal.text(f"{name}: {'needs attention' if serious else 'healthy'}", "bold"))
                if shown := serious if drift else one.findings:
                    console.print(terminal.findings_table(shown))
    findings = [finding for one in fleet.values() for finding in one.findings]
    if drift and any(finding.code == "drift" for finding in findings):
        sys.exit(3)
    sys.exit(any(finding.severity == "error" for finding in findings) * 1)

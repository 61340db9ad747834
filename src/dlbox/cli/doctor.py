"""`dlbox doctor`: say what is wrong with each host, and change nothing."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from dlbox.cli.runner import Runner, fleet_command

if TYPE_CHECKING:
    from dlbox.checks import Finding


@click.command()
@click.option("--drift", is_flag=True, help="For cron: leave apt's servers alone, and exit 3 if a deploy would act.")
@click.option(
    "--playbook",
    type=click.Path(exists=True, dir_okay=False),
    help="Look for drift from this playbook, not from dl_box.",
)
@fleet_command
def doctor(runner: Runner, drift: bool, playbook: str | None) -> None:
    """List each host's findings, with their fixes. Changes nothing. Exits 1 if a host has an error."""
    fleet = runner.fleet()
    from dlbox.bridge.playbook import pending
    from dlbox.commands.doctor import compare, examine, unreachable

    look = partial(examine, ask_repositories=not drift, playbook=partial(pending, playbook) if playbook else None)
    hosts = {name: one.findings for name, one in compare(fleet.visit(look, unreachable)).items()}
    runner.print_json({name: {"findings": [one.to_json() for one in findings]} for name, findings in hosts.items()})
    if not runner.as_json:
        _print(hosts, only_serious=drift)
    everyones = [one for findings in hosts.values() for one in findings]
    has_drifted = drift and any(one.code == "drift" for one in everyones)
    runner.finish(has_error=any(one.severity == "error" for one in everyones), has_waiting=has_drifted)


def _print(hosts: Mapping[str, Sequence["Finding"]], *, only_serious: bool) -> None:
    from dlbox.report import terminal

    console = terminal.console()
    for name, findings in hosts.items():
        serious = [finding for finding in findings if finding.severity != "info"]
        if serious or not only_serious:
            console.print(terminal.text(f"{name}: {'needs attention' if serious else 'healthy'}", "bold"))
            if shown := serious if only_serious else findings:
                console.print(terminal.findings_table(shown))

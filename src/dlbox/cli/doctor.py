"""`dlbox doctor`: say what is wrong with each host, and change nothing."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import click

from dlbox.cli.runner import Runner, fleet_command

if TYPE_CHECKING:
    from dlbox.checks.diagnosis import Examination


@click.command()
@click.option("--drift", is_flag=True, help="For cron: leave apt's servers alone, and exit 3 if a deploy would act.")
@click.option(
    "--playbook",
    type=click.Path(exists=True, dir_okay=False),
    help="Look for drift from this playbook, not from dl_box.",
)
@fleet_command
def doctor(runner: Runner, drift: bool) -> None:
    """
    List each host's findings, with their fixes. Changes nothing. Exits 1 if a host has an error.
    For a host that dlbox has never changed, it first lists the OS and the end of its support, the kernel, the driver,
    each toolkit and cuDNN, the holds and the disks. Without sudo, it shows what that user can see.

    With `--drift` it prints nothing for a healthy fleet. With `--playbook`, pyinfra's own operations count too, so one
    that always acts, such as `server.shell`, is always drift.

    In the JSON, a host has `survey` and `findings`, each with `code`, `severity`, `message` and `fix`.
    """
    playbook = runner.playbook and os.path.abspath(runner.playbook)
    fleet = runner.fleet()
    from dlbox.bridge.playbook import pending
    from dlbox.commands.doctor import compare, examine, unreachable

    look = partial(examine, ask_repositories=not drift, playbook=partial(pending, playbook) if playbook else None)
    hosts = compare(fleet.visit(look, unreachable), runner.commands)
    runner.print_json({name: _to_json(one) for name, one in hosts.items()})
    if not runner.as_json:
        _print(hosts, only_serious=drift)
    everyones = [finding for one in hosts.values() for finding in one.findings]
    has_drifted = drift and any(one.code == "drift" for one in everyones)
    runner.finish(has_error=any(one.severity == "error" for one in everyones), has_waiting=has_drifted)


def _to_json(host: "Examination") -> dict[str, object]:
    from dlbox.report import survey

    return {"findings": [one.to_json() for one in host.findings], "survey": host.machine and survey.of(host.machine)}


def _print(hosts: Mapping[str, "Examination"], *, only_serious: bool) -> None:
    from dlbox.report import survey, terminal

    console = terminal.console()
    for name, host in hosts.items():
        is_healthy = all(finding.severity == "info" for finding in host.findings)
        shown = [one for one in host.findings if one.severity != "info" or one.code == "drift" or not only_serious]
        if only_serious and not shown:
            continue
        console.print(terminal.text(f"{name}: {'healthy' if is_healthy else 'needs attention'}", "bold"))
        if host.machine and not (host.is_adopted or only_serious):
            console.print(terminal.survey_table(survey.of(host.machine)))
        terminal.print_findings(console, shown)

"""`dlbox undo`, `dlbox unmanage` and `dlbox prune`: each shows its changes, asks, and then makes them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from dlbox.cli.runner import Runner, fleet_command, progress

if TYPE_CHECKING:
    from dlbox.cli.fleet import Fleet
    from dlbox.session import Session
    from dlbox.steps.context import Step


def _options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")(fleet_command(command))
    return click.option("--dry", is_flag=True, help="Only show what would change.")(command)


@click.command()
@click.option("--run", help="Its name, from `dlbox history`.  [default: the last run that still stands]")
@click.option("--reboot", is_flag=True, help="Reboot an idle host, if its old driver needs that.")
@_options
def undo(runner: Runner, run: str | None, reboot: bool, dry: bool, yes: bool) -> None:
    """Reverse a run on the hosts in INVENTORY that had it: its packages, files, links and venvs."""
    fleet = runner.managed_fleet(dlbox_reboot=True) if reboot else runner.managed_fleet()
    from dlbox.steps.undo import step

    _show_and_make(runner, fleet, step(run and run.strip()), dry, yes)


@click.command()
@_options
def unmanage(runner: Runner, dry: bool, yes: bool) -> None:
    """Remove dlbox's pins from each host in INVENTORY, and leave its stack working."""
    fleet = runner.managed_fleet()
    from dlbox.steps.unmanage import STEP

    _show_and_make(runner, fleet, STEP, dry, yes)


@click.command()
@_options
def prune(runner: Runner, dry: bool, yes: bool) -> None:
    """Delete the old venvs, toolkits, saved packages and caches that nothing uses on each host in INVENTORY."""
    fleet = runner.managed_fleet()
    from dlbox.steps.prune import STEP

    _show_and_make(runner, fleet, STEP, dry, yes)


def _show_and_make(runner: Runner, fleet: "Fleet", step: "Step", dry: bool, yes: bool) -> None:
    from dlbox.commands.single_step import Report, grouped, look, make
    from dlbox.report.commands import again_with_reboot

    def make_agreed(session: "Session") -> Report:
        return make(session, step, shown.get(session.name), lambda text: progress(f"[{session.name}] {text}"))

    # An undo reads every host before it chooses its run.
    unreachable = fleet.connect()
    reachable, shown = [host.name for host in fleet.hosts if host.name not in unreachable], dict[str, Report]()
    reports = {name: Report.unreachable(cause) for name, cause in unreachable.items()}
    if dry or not yes:
        shown = fleet.visit(lambda session: look(session, step), Report.unreachable, reachable, stay_connected=True)
        reports |= shown
        runner.say("\n".join(grouped(reports)))
    has_changes = any(one.changes and not one.stop for one in shown.values())
    # An undo that has no change left may still have to be closed, for which nobody need be asked.
    if not dry and (yes or (runner.agrees(yes=False) if has_changes else step.undoes)):
        reports |= fleet.visit(make_agreed, Report.unreachable, reachable, stay_connected=True)
        if yes or has_changes:
            runner.say("\n".join(f"{host}: {report.outcome}" for host, report in reports.items()))
    if waiting := [name for name, one in reports.items() if one.stop and one.stop.needs_consent]:
        runner.say(f"To reboot and finish: {again_with_reboot(waiting)}")
    runner.print_json({host: one.to_json() for host, one in reports.items()})
    stops = [one.stop for one in reports.values() if one.stop]
    runner.finish(has_error=not all(stop.is_deferral for stop in stops), has_waiting=bool(stops))

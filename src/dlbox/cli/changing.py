"""`dlbox undo`, `dlbox unmanage` and `dlbox prune`: each shows its changes, asks, and then makes them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from dlbox.cli import options
from dlbox.cli.runner import Runner, fleet_command, tell

if TYPE_CHECKING:
    from dlbox.cli.fleet import Fleet
    from dlbox.session import Session
    from dlbox.steps.context import Step


def _options(command: Callable[..., None]) -> Callable[..., None]:
    return options.dry(options.verbose(options.yes(fleet_command(command))))


@click.command()
@click.option("--run", help="Its name, from `dlbox history`.  [default: the last run that still stands]")
@click.option("--reboot", is_flag=True, help="Reboot an idle host, if its old driver needs that.")
@_options
def undo(runner: Runner, run: str | None, reboot: bool, dry: bool, yes: bool) -> None:
    """
    Reverse a run on the hosts that had it: its packages, files, links and venvs.
    With no name, it reverses the fleet's last run that still stands, so all of the chosen hosts must answer. Using it
    again goes further back. A prune, or a run that left nothing to undo, is passed over with a warning. To take an undo
    back, name the undo's own run.

    Packages get their old versions and apt's old marks. Only those of the GPU stack are purged, since another package's
    purge may delete data, and one outside the stack that has been upgraded since stays. Files get their modes and
    owners back. A new venv, cuDNN or Bazel goes to the backups, unless a user's own environment stands on it. The
    running kernel is never removed: if the old driver has no module for it, GRUB starts the kernel before it.

    A host is left untouched if:

    - Someone, or a later run, has since changed one of the run's files or its packages of the GPU stack.
    - Another package needs one that would go, or a link, a login script or a project names a toolkit that would.
    - The disk has no room for the copies that would let you take the undo back.
    - A job may yet load a file that would go, or Docker would be stopped under its containers.
    - The kernel that would boot next would have no module for the old driver.

    In the JSON, a host has `changes`, `preview`, `notes`, `error`, and the name of the `run` if anything changed.
    """
    fleet = runner.managed_fleet(dlbox_reboot=True) if reboot else runner.managed_fleet()
    from dlbox.steps.undo import step

    _show_and_make(runner, fleet, step(run and run.strip()), dry, yes)


@click.command()
@_options
def unmanage(runner: Runner, dry: bool, yes: bool) -> None:
    """
    Remove dlbox's pins from each host, and leave its stack working.
    Your own apt holds stay. If a pin kept NVIDIA's repository from replacing the distribution's driver, dlbox's entry
    for that repository goes too. Afterwards apt may update the driver whenever it likes. The JSON is that of `undo`.
    """
    fleet = runner.managed_fleet()
    from dlbox.steps.unmanage import STEP

    _show_and_make(runner, fleet, STEP, dry, yes)


@click.command()
@_options
def prune(runner: Runner, dry: bool, yes: bool) -> None:
    """
    Delete the old venvs, toolkits, saved packages and caches that nothing uses.
    Nothing that is pruned is kept, so a run that needs it can no longer be undone. Copies of your own files are never
    deleted. Each of these stays, and the preview says why:

    - Whatever cannot be seen to be unused.
    - A venv from which a program runs, on which a user's environment stands, or that has packages which someone added
      and the present venv lacks.
    - A toolkit that a project or a person installed, or that the settings, a link, a project, a login script or a
      running program name.
    - A cuDNN that a toolkit links to, and any toolkit or cuDNN while a GPU has a job.
    - The saved packages of an earlier driver, until the present one has passed the benchmark.
    - Caches that are on a filesystem of their own, and those of a build that is running.

    The JSON is that of `undo`.
    """
    fleet = runner.managed_fleet()
    from dlbox.steps.prune import STEP

    _show_and_make(runner, fleet, STEP, dry, yes)


def _show_and_make(runner: Runner, fleet: "Fleet", step: "Step", dry: bool, yes: bool) -> None:
    from dlbox.commands.single_step import Report, grouped, look, make
    from dlbox.report.commands import again_with_reboot

    def make_agreed(session: "Session") -> Report:
        return make(session, step, shown.get(session.name), lambda text: tell(f"[{session.name}] {text}"))

    # An undo reads every host before it chooses its run.
    unreachable = fleet.connect()
    reachable, shown = [host.name for host in fleet.hosts if host.name not in unreachable], dict[str, Report]()
    reports = {name: Report.unreachable(cause) for name, cause in unreachable.items()}
    if dry or not yes:
        shown = fleet.visit(lambda session: look(session, step), Report.unreachable, reachable, stay_connected=True)
        reports |= shown
        runner.say("\n".join(grouped(reports, runner.commands)))
    has_changes = any(one.changes and not one.stop for one in shown.values())
    # An undo that has no change left may still have to be closed, for which nobody need be asked.
    if not dry and (yes or (runner.agrees(yes=False) if has_changes else step.undoes)):
        reports |= fleet.visit(make_agreed, Report.unreachable, reachable, stay_connected=True)
        for host, report in reports.items() if yes or has_changes else ():
            runner.say(f"{host}: {report.outcome}", host)
    if waiting := [name for name, one in reports.items() if one.stop and one.stop.needs_consent]:
        runner.say(f"To reboot and finish: {again_with_reboot(waiting)}")
    runner.announce_own_reboot()
    runner.print_json({host: one.to_json() for host, one in reports.items()})
    stops = [one.stop for one in reports.values() if one.stop]
    runner.finish(has_error=not all(stop.is_deferral for stop in stops), has_waiting=bool(stops))

"""`dlbox deploy`: run a playbook, by default the whole deploy."""

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dlbox.cli import lab, options
from dlbox.cli.runner import Runner, fleet_command, tell

if TYPE_CHECKING:
    from dlbox.bridge.deployment import Deployment
    from dlbox.cli.fleet import Fleet
    from dlbox.session import Session


@click.command()
@options.frameworks
@options.dry
@click.option("--diff", is_flag=True, help="Also show the lines that would change in each file.")
@options.verbose
@click.option("--reboot", is_flag=True, help="Reboot an idle host, if its new driver needs that.")
@options.yes
@partial(fleet_command, takes_playbook=True)
def deploy(runner: Runner, dry: bool, reboot: bool, yes: bool) -> None:
    """
    Set up each host's GPU stack, or heal it. It shows the changes, and asks before it makes them.

    With no PLAYBOOK it runs deploys/dl_box.py. Frameworks that you name here are installed, and those that neither
    you nor a setting names are not. `dlbox deploy @local --torch` sets up this machine, and needs no folder. That
    machine keeps the frameworks that it has, and is offered a reboot at the end if it needs one.
    \f
    In the JSON, a host has `changes`, `preview`, `notes`, `error`, and the name of the `run` if anything changed.
    """
    started = time.monotonic()
    if runner.playbook and not Path(runner.playbook).is_file():
        raise click.UsageError(f"There is no playbook {runner.playbook}. Put commas between the names of hosts.")
    given = runner.playbook and str(Path(runner.playbook).resolve())
    fleet = runner.managed_fleet(dlbox_reboot=True) if reboot else runner.managed_fleet()
    from dlbox.bridge.deployment import Deployment
    from dlbox.report import summary

    path = given or (lab.PLAYBOOK if lab.is_lab(Path.cwd()) and Path(lab.PLAYBOOK).is_file() else None)
    path = path or str(lab.STARTER / lab.PLAYBOOK)
    deployment = Deployment(fleet, path, is_dry=dry, with_preview=dry or not yes)
    if dry or (deployment.would_change and not yes):
        _show_preview(runner, deployment)
    if not dry and deployment.would_change and not runner.agrees(yes=yes):
        deployment.decline()
        runner.print_json(deployment.to_json())
        runner.finish(has_error=deployment.has_error, has_waiting=deployment.has_waiting)
    if not dry:
        deployment.execute(tell, is_agreed=yes or deployment.would_change)
    _show_summary(runner, deployment, is_dry=dry)
    if not given:
        _remark_on_frameworks(runner, fleet)

    sessions = {one.name: one for one in deployment.sessions}
    if deployment.local_needs_reboot and sys.stdin.isatty() and not (dry or yes):
        sessions |= {one.name: one for one in _offer_reboot(runner, deployment, path)}
    for words in summary.what_next(sessions.values(), runner.commands, time.monotonic() - started):
        runner.say(f"\n{words}")
    runner.print_json(deployment.to_json())
    has_error = deployment.has_error or any(one.outcome.has_error for one in sessions.values())
    runner.finish(has_error=has_error, has_waiting=any(one.outcome.waits for one in sessions.values()))


def _show_preview(runner: Runner, deployment: "Deployment") -> None:
    from dlbox.commands.single_step import grouped

    runner.say("\n".join(grouped(deployment.previews, runner.commands)))


def _show_summary(runner: Runner, deployment: "Deployment", *, is_dry: bool = False) -> None:
    from dlbox.report import summary

    click.echo("\n".join(summary.lines(deployment.sessions, runner.commands, is_dry=is_dry)), err=runner.as_json)


def _remark_on_frameworks(runner: Runner, fleet: "Fleet") -> None:
    from dlbox.settings import LOCAL

    if fleet.inventory == LOCAL:
        seen = [one.outcome.last_seen for one in fleet.run.sessions()]
        if any(one and one.stack and one.stack.toolkits and not one.stack.frameworks for one in seen):
            runner.say("\nNo framework is named, so none is installed. To get one, add --torch, --jax or --tensorflow.")
    elif runner.frameworks:
        flags = " ".join(options.framework_flags(runner.frameworks))
        runner.say(
            f"\n{flags} holds for this run alone. To keep your choice of frameworks, put it in group_data/all.py."
        )


def _offer_reboot(runner: Runner, first: "Deployment", path: str) -> list["Session"]:
    """Look at this machine again as if it might be rebooted, and ask. It gives that run's session, if it is made."""
    from dlbox.bridge.deployment import Deployment
    from dlbox.settings import LOCAL

    only_this_machine = replace(runner, limit=(LOCAL,), sudo_password=first.local_password)
    fleet = only_this_machine.fleet(needs_root=False)
    fleet.hosts[0].data.dlbox_reboot = True
    second = Deployment(fleet, path, is_dry=False, with_preview=True)
    if not second.would_change:
        runner.say("\n" + " ".join(second.previews[LOCAL].notes[-1:]), LOCAL)
        return []
    runner.say("")
    _show_preview(runner, second)
    if not click.confirm("Reboot this machine now? That closes your programs, so save your work first.", err=True):
        return []
    second.execute(tell, is_agreed=True)
    if not second.sessions[0].outcome.last_act:
        _show_summary(runner, second)
    return second.sessions

"""`dlbox update`: a round of updates."""

import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, TypeVar

import click

from dlbox import durations
from dlbox.cli import options
from dlbox.cli.runner import Runner, fleet_command, tell
from dlbox.report.commands import again_with_reboot

if TYPE_CHECKING:
    from dlbox.cli.fleet import Fleet
    from dlbox.rollout.member import Member, UpdateStatus, Visit
    from dlbox.rollout.timetable import Row

T = TypeVar("T")


def _seconds(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    try:
        return durations.seconds_in(text)
    except ValueError as error:
        raise click.BadParameter(f"{text!r} will not do: {error}.") from None


@click.command()
@click.option("--dry", "--dry-run", "dry", is_flag=True, help="Only show the timetable, and what each host would get.")
@options.verbose
@options.yes
@click.option("--reboot", is_flag=True, help="Reboot each idle host into its new kernel and driver.")
@click.option("--wait", default="0", callback=_seconds, metavar="TIME", help="Wait this long for busy hosts: 7d.")
@click.option("--batch", type=click.IntRange(1), default=3, show_default=True, help="How many hosts go at once.")
@click.option("--retry", is_flag=True, help="Set aside the failure that has stopped the round, and try again.")
@click.option("-q", "--quiet", is_flag=True, help="With -y, print nothing unless a host has failed.")
@fleet_command
def update(
    runner: Runner, dry: bool, yes: bool, reboot: bool, wait: float, batch: int, retry: bool, quiet: bool
) -> None:
    """
    Update the packages, kernel and driver of each host, canaries first. Exits 3 if some host still waits.
    A host waits for you if its driver cannot move, as when `dlbox_driver` names an exact version. One whose archive
    does not answer has failed, unless it has its packages already. One with no card only has to update without an
    error, and is never rebooted. One that was switched off when a round began, and is no longer offered its target,
    waits for the next.

    After a failure, no further host is begun in that run. Until `--retry`, later runs go by what became of that host:

    | The host that failed | Later runs |
    |---|---|
    | Was taken back | Give that target to no host of its kind, and go on when the archive has a newer one |
    | Still has the update | Test it again, before any other host of its kind |
    | Does not answer | Update no host of its kind |
    | Failed before it had the update | Go on without it |

    In the JSON, a host has `state`, `detail`, `kind`, `target`, `canary`, `after`, `earliest`, `changed`, `preview` and
    `undo`.
    """
    fleet = runner.managed_fleet(
        dlbox_upgrade=True, dlbox_driver_updates=True, **({"dlbox_reboot": True} if reboot else {})
    )
    from dlbox.commands.single_step import Report, grouped
    from dlbox.remote.shell import RUN_ID
    from dlbox.rollout.member import State
    from dlbox.rollout.notebook import Notebook
    from dlbox.rollout.round import Options, Round
    from dlbox.rollout.timetable import Timetable

    for host in fleet.hosts if wait else ():  # whoever has started it may be back at work by the time that it reboots
        fleet.run.member(host).connection.operator = None
    quiet = quiet and yes and not dry
    say = (lambda _: None) if quiet else tell
    this = Round(_visit_members(fleet, say), Notebook(fleet.inventory), time, say, Options(RUN_ID, batch, retry))
    has_work = retry or bool(this.order.leaders()) or any(one.is_drained for one in this.hosts.values())
    if (dry or has_work) and not quiet:
        previews = {name: Report(lines=_preview_of(one)) for name, one in this.hosts.items() if one.kind}
        runner.say("\n".join(grouped(previews, runner.commands)))
    is_asked = has_work and not (dry or yes)
    if is_asked:
        runner.say("\n".join(Timetable(this, runner.commands, has_run=False).lines()))
    dry = dry or (has_work and not runner.agrees(yes=yes))
    if not dry:
        this.run(wait)

    table = Timetable(this, runner.commands, has_run=not dry)
    states = {row.status.state for row in table.rows.values()}
    has_error = State.FAILED in states or bool(table.stoppers)
    if (has_error or not quiet) and not (is_asked and dry):
        runner.say("\n".join(table.lines()))
        if waiting := [name for name, one in this.hosts.items() if one.needs_consent and one.state is State.WAITING]:
            runner.say(f"To reboot and finish: {again_with_reboot(waiting)}")
    runner.announce_own_reboot()
    runner.print_json({name: _to_json(row) for name, row in table.rows.items()}, run=None if dry else RUN_ID)
    runner.finish(has_error=has_error, has_waiting=State.WAITING in states and not dry)


def _visit_members(fleet: "Fleet", say: Callable[[str], None]) -> "Visit":
    from dlbox.rollout.updating import RealMember

    members: dict[str, Member] = {}

    def visit(
        action: Callable[["Member"], T], failure: Callable[[str], T], names: Collection[str] | None = None
    ) -> dict[str, T]:
        return fleet.visit(lambda one: action(members.setdefault(one.name, RealMember(one, say))), failure, names)

    return visit


def _preview_of(status: "UpdateStatus") -> list[str]:
    from dlbox.rollout.member import State

    is_later = status.preview and status.state is State.WAITING
    return ["not now, but once its wait is over, it", *status.preview] if is_later else list(status.preview)


def _to_json(row: "Row") -> dict[str, object]:
    one = row.status
    return {
        "state": one.state.value,
        "detail": one.words,
        "kind": one.kind or None,
        "target": one.target and vars(one.target),
        "canary": row.is_canary,
        "after": row.after,
        "earliest": one.earliest or None,
        "changed": one.changed,
        "preview": one.preview,
        "undo": row.undo,
    }

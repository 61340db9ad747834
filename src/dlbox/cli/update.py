"""`dlbox update`: the monthly round."""

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from dlbox.cli.runner import Runner, fleet_command, progress
from dlbox.report.commands import again_with_reboot

if TYPE_CHECKING:
    from dlbox.rollout.round import Round

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def _seconds(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([a-z]*)", text.strip().lower(), re.ASCII)
    units = [length for unit, length in _UNITS.items() if found and found[2] and unit.startswith(found[2])]
    if not found or not (units or float(found[1]) == 0):
        raise click.BadParameter(f"{text!r} is not a length of time with its unit, such as 90m, 12h or 7d.")
    return float(found[1]) * sum(units)


@click.command()
@click.option("--dry", is_flag=True, help="Only show the order, and what each host would get.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--reboot", is_flag=True, help="Reboot each idle host into its new kernel and driver.")
@click.option("--wait", default="0", callback=_seconds, metavar="TIME", help="Wait this long for busy hosts: 7d.")
@click.option("--batch", type=click.IntRange(1), default=3, show_default=True, help="How many hosts go at once.")
@fleet_command
def update(runner: Runner, dry: bool, yes: bool, reboot: bool, wait: float, batch: int) -> None:
    """Update the packages, kernel and driver of each host, canaries first. Exits 3 if some host still waits."""
    fleet = runner.fleet(dlbox_upgrade=True, dlbox_driver_updates=True, **({"dlbox_reboot": True} if reboot else {}))
    from dlbox.commands.single_step import Report, grouped
    from dlbox.remote.shell import RUN_ID
    from dlbox.rollout.round import Round
    from dlbox.rollout.unproven import Unproven

    unproven = Unproven(runner.inventory)
    this = Round(fleet.visit, progress, batch, unproven)
    has_work = any(one.preview or one.state == "ready" for one in this.hosts.values())
    if dry or has_work:
        previews = {name: Report(lines=one.preview) for name, one in this.hosts.items() if one.kind}
        runner.say("\n".join(grouped(previews)))
    if has_work and not (dry or yes):
        runner.say("\n".join(_last_lines(this, {})))
    dry = dry or (has_work and not runner.agrees(yes=yes))
    if not dry:
        this.run(wait)
    undo = {
        name: shlex.join(["dlbox", "undo", runner.inventory, "--limit", name, "--run", attempt.run])
        for name in this.stopped_by
        if (attempt := unproven.get(name))
    }
    runner.say("\n".join(_last_lines(this, undo)))
    if waiting := [name for name, one in this.hosts.items() if one.needs_consent and one.state == "waiting"]:
        runner.say(f"To reboot and finish: {again_with_reboot(waiting)}")
    hosts: dict[str, object] = {
        name: {"state": one.state, "detail": one.words, "kind": one.kind or None, "changed": one.changed}
        | {"canary": name in this.canaries.values(), "preview": one.preview, "undo": undo.get(name)}
        for name, one in this.hosts.items()
    }
    runner.print_json(hosts, run=None if dry else RUN_ID)
    states = {one.state for one in this.hosts.values()}
    runner.finish(has_error="failed" in states, has_waiting="waiting" in states and not dry)


def _last_lines(this: "Round", undo: dict[str, str]) -> Iterator[str]:
    yield ""
    for state, title in (("done", "Done"), ("ready", "Would go"), ("waiting", "Waiting"), ("failed", "Failed")):
        for name, one in ((name, one) for name, one in this.hosts.items() if one.state == state):
            words = one.words or ("first, as a canary" if state == "ready" and name in this.canaries.values() else "")
            yield f"{title + ':':9} {', '.join(filter(None, (name, words)))}"
    for name in this.stopped_by:
        way_back = f"To take its update back: {undo[name]}" if name in undo else "The round has not changed that host."
        yield f"The round was stopped by {name}. To go on without it, choose the others with --limit. {way_back}"

"""`dlbox update`: the monthly round."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli.options import fleet_options
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.engine.rollout import Round

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def _seconds(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([a-z]*)", text.strip().lower(), re.ASCII)
    units = [length for unit, length in _UNITS.items() if found and found[2] and unit.startswith(found[2])]
    if not found or not (units or float(found[1]) == 0):
        raise click.BadParameter(f"{text!r} is not a length of time with its unit, such as 90m, 12h or 7d.")
    return float(found[1]) * sum(units)


@click.command()
@click.argument("inventory")
@click.option("--dry", is_flag=True, help="Only show the order, and what each host would get.")
@click.option("--reboot", is_flag=True, help="Reboot each idle host into its new kernel and driver.")
@click.option("--wait", default="0", callback=_seconds, metavar="TIME", help="Wait this long for busy hosts: 7d.")
@click.option("--batch", type=click.IntRange(1), default=3, show_default=True, help="How many hosts go at once.")
@fleet_options
def update(
    inventory: str,
    dry: bool,
    reboot: bool,
    wait: float,
    batch: int,
    limit: tuple[str, ...],
    data: dict[str, Any],
    as_json: bool,
) -> None:
    """Update the packages, kernel and driver of each host, canaries first. Exits 3 if some host still waits."""
    from dlbox.cli.fleet import Fleet

    # isort: split
    from dlbox.engine.command import Report, grouped
    from dlbox.engine.rollout import Round
    from dlbox.engine.unproven import Unproven
    from dlbox.errors import HostError
    from dlbox.remote.shell import RUN_ID

    asked = {"dlbox_upgrade": True, "dlbox_driver_updates": True} | ({"dlbox_reboot": True} if reboot else {})
    fleet, unproven = Fleet(inventory, limit, asked | data), Unproven(inventory)
    try:
        this = Round(fleet.visit, lambda text: click.echo(printable(text), err=True), batch, unproven)
        if dry:
            previews = {name: Report(lines=one.preview) for name, one in this.hosts.items() if one.kind}
            click.echo(printable("\n".join(grouped(previews))), err=as_json)
        else:
            this.run(wait)
        undo = {
            name: shlex.join(["dlbox", "undo", inventory, "--limit", name, "--run", attempt.run])
            for name in this.stopped_by
            if (attempt := unproven.get(name))
        }
    except HostError as error:
        raise click.ClickException(printable(str(error))) from None
    click.echo(printable("\n".join(_last_lines(this, undo))), err=as_json)
    if as_json:
        hosts: dict[str, object] = {
            name: {"state": one.state, "detail": one.words, "kind": one.kind or None, "changed": one.changed}
            | {"canary": name in this.canaries.values(), "preview": one.preview, "undo": undo.get(name)}
            for name, one in this.hosts.items()
        }
        click.echo(json.dumps({"format": 1, "run": None if dry else RUN_ID, "hosts": hosts}, indent=2))
    states = {one.state for one in this.hosts.values()}
    sys.exit(1 if "failed" in states else 3 if "waiting" in states and not dry else 0)


def _last_lines(this: "Round", undo: dict[str, str]) -> Iterator[str]:
    yield ""
    for state, title in (("done", "Done"), ("ready", "Would go"), ("waiting", "Waiting"), ("failed", "Failed")):
        for name, one in ((name, one) for name, one in this.hosts.items() if one.state == state):
            words = one.words or ("first, as a canary" if state == "ready" and name in this.canaries.values() else "")
            yield f"{title + ':':9} {name}{', ' * bool(words)}{words}"
    for name in this.stopped_by:
        way_back = f"To take its update back: {undo[name]}" if name in undo else "The round has not changed that host."
        yield f"The round was stopped by {name}. To go on without it, choose the others with --limit. {way_back}"

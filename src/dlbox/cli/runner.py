"""What every command over an inventory shares: its options, its JSON and its exit status."""

import functools
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

import click

from dlbox.errors import HostError, exit_status
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.cli.fleet import Fleet

_JSON_FORMAT = 1


@dataclass(frozen=True)
class Runner:
    inventory: str
    limit: tuple[str, ...]
    data: dict[str, Any]
    as_json: bool
    sudo_password: str | None
    _fleets: list["Fleet"] = field(default_factory=list)

    def fleet(self, **defaults: object) -> "Fleet":
        """
        The chosen hosts. `defaults` are settings that --data can override. A command calls this before it imports any
        other part of dlbox, since gevent must be loaded first.
        """
        from dlbox.cli.fleet import Fleet

        self._fleets.append(Fleet(self.inventory, self.limit, defaults | self.data, self.sudo_password))
        return self._fleets[-1]

    def managed_fleet(self, **defaults: object) -> "Fleet":
        """As `fleet`, without the hosts that are only watched."""
        fleet = self.fleet(**defaults)
        if (watched := fleet.leave_out_watched()) and sys.stderr.isatty():
            progress(f"Left out, since dlbox_manage is False: {', '.join(watched)}.")
        return fleet

    def say(self, text: str) -> None:
        """Print for people. With --json, standard output is kept for the JSON."""
        click.echo(printable(text), err=self.as_json)

    def print_json(self, hosts: Mapping[str, object], *, on_one_line: bool = False, **more: object) -> None:
        if self.as_json:
            click.echo(json.dumps({"format": _JSON_FORMAT, **more, "hosts": hosts}, indent=None if on_one_line else 2))

    def agrees(self, *, yes: bool) -> bool:
        """Whether the changes that have just been shown may be made."""
        if not (yes or sys.stdin.isatty()):
            raise click.UsageError("Nothing was changed, since there is no terminal to ask on. To agree, pass -y.")
        if yes or click.confirm("Go on?", err=True):
            return True
        progress("Nothing was changed.")
        return False

    def finish(self, *, has_error: bool, has_waiting: bool = False) -> NoReturn:
        """Whatever the command, a host on which CUDA is dead has an error."""
        for fleet in self._fleets:
            dead = [one for one in fleet.sessions() if one.dead_cuda and not one.outcome.last_act]
            for session in () if has_error else dead:
                progress(f"{session.name}: {session.dead_cuda} See `dlbox doctor`.")
            has_error |= bool(dead)
            has_error |= not fleet.do_last_acts()
        sys.exit(exit_status(has_error=has_error, has_waiting=has_waiting))


def progress(text: str) -> None:
    click.echo(printable(text), err=True)


def _data(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    data = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        try:
            parsed = json.loads(value.lower() if value.lower() in ("true", "false") else value)
        except ValueError:
            parsed = value
        data[key] = value if isinstance(parsed, float) else parsed  # 2.20 must not become 2.2
    return data


def fleet_command(command: Callable[..., None], *, needs_inventory: bool = True) -> Callable[..., None]:
    """Give a command its INVENTORY and the common options, as a `Runner` in its first argument."""

    @click.argument("inventory", required=needs_inventory)
    @click.option("--same-sudo-password", is_flag=True, help="Ask once for sudo's password.")
    @click.option("--limit", multiple=True, help="Only these hosts or groups; * matches. Repeatable.")
    @click.option("--data", multiple=True, metavar="KEY=VALUE", callback=_data, help="Override inventory data.")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
    @functools.wraps(command)
    def run(
        inventory: str | None,
        same_sudo_password: bool,
        limit: tuple[str, ...],
        data: dict[str, Any],
        as_json: bool,
        **own: Any,
    ) -> None:
        password = click.prompt("sudo password", hide_input=True, err=True) if same_sudo_password else None
        try:
            command(Runner(inventory or "", limit, data, as_json, password), **own)
        except HostError as error:  # one that concerns the controller, and so all hosts
            raise click.ClickException(printable(str(error))) from None

    return run

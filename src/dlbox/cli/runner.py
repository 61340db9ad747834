"""What every command over an inventory shares: its options, its JSON and its exit status."""

import functools
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

import click

from dlbox.cli import completion, lab, options
from dlbox.errors import HostError, exit_status
from dlbox.report.commands import INVENTORY, Commands, again
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.cli.fleet import Fleet

_JSON_FORMAT = 1


@dataclass(frozen=True)
class Runner:
    # It is None where the user has named none.
    inventory: str | None
    limit: tuple[str, ...]
    data: dict[str, Any]
    as_json: bool
    sudo_password: str | None
    # Those that the command line names, each with its version or "yes".
    frameworks: dict[str, str] = field(default_factory=dict)
    playbook: str | None = None
    # Whether a fix that is printed should deploy that playbook, and not the whole stack.
    fixes_with_playbook: bool = False
    is_verbose: bool = False
    has_diff: bool = False
    _fleets: list["Fleet"] = field(default_factory=list)

    def fleet(self, *, needs_root: bool = True, **defaults: object) -> "Fleet":
        """
        The chosen hosts. `defaults` are settings that --data can override. A command calls this before it imports any
        other part of dlbox, since gevent must be loaded first. It goes into the lab's folder, if that is above.
        """
        fleet = self._load(defaults)
        if needs_root:
            fleet.ask_for_sudo_password()
        return fleet

    def managed_fleet(self, **defaults: object) -> "Fleet":
        """As `fleet`, without the hosts that are only watched."""
        fleet = self._load(defaults)
        if (watched := fleet.leave_out_watched()) and sys.stderr.isatty():
            tell(f"Left out, since dlbox_manage is False: {', '.join(watched)}.")
        fleet.ask_for_sudo_password()
        return fleet

    def _load(self, defaults: Mapping[str, object]) -> "Fleet":
        from dlbox.cli.fleet import Fleet

        # isort: split
        from dlbox.resources.base import Detail

        if self.inventory is None:
            os.chdir(lab.require())
        named = {f"dlbox_{name}": value for name, value in self.frameworks.items()}
        fleet = Fleet(self.inventory or INVENTORY, self.limit, {**defaults, **self.data, **named}, self.sudo_password)
        fleet.default_frameworks(self.frameworks)
        fleet.run.show_in(Detail(self.is_verbose or self.as_json, self.has_diff))
        fleet.run.commands = Commands(
            None if fleet.inventory == INVENTORY else fleet.inventory,
            self.data,
            len(fleet.members("all")),
            [
                *filter(None, [self.playbook if self.fixes_with_playbook else None]),
                *options.framework_flags(self.frameworks),
            ],
        )
        self._fleets.append(fleet)
        return fleet

    @property
    def commands(self) -> Commands:
        return self._fleets[-1].run.commands if self._fleets else Commands()

    def say(self, text: str, *hosts: str) -> None:
        """Print for people, about these hosts if any are named. With --json, standard output is kept for the JSON."""
        click.echo(printable(self.commands.completed(text, *hosts)), err=self.as_json)

    def announce_own_reboot(self) -> None:
        """If this machine is about to be rebooted, say what to run afterwards."""
        if any(one.outcome.last_act for fleet in self._fleets for one in fleet.run.sessions()):
            self.say(f"This machine reboots now. Afterwards, to finish, run: {again()}")

    def print_json(self, hosts: Mapping[str, object], *, on_one_line: bool = False, **more: object) -> None:
        if self.as_json:
            hosts = {name: self.commands.completed_json(one, name) for name, one in hosts.items()}
            click.echo(json.dumps({"format": _JSON_FORMAT, **more, "hosts": hosts}, indent=None if on_one_line else 2))

    def agrees(self, *, yes: bool) -> bool:
        """Whether the changes that have just been shown may be made."""
        if not (yes or sys.stdin.isatty()):
            raise click.UsageError("Nothing was changed, since there is no terminal to ask on. To agree, pass -y.")
        if yes or click.confirm("Go on?", err=True):
            return True
        tell("Nothing was changed.")
        return False

    def finish(self, *, has_error: bool, has_waiting: bool = False) -> NoReturn:
        """Exit with the command's status. Whatever the command, a host on which CUDA is dead has an error."""
        sessions = {one.name: one for fleet in self._fleets for one in fleet.run.sessions()}
        dead = [one for one in sessions.values() if one.dead_cuda and not one.outcome.last_act]
        for session in () if has_error else dead:
            tell(f"{session.name}: {session.dead_cuda} See `{self.commands.of('doctor', [session.name])}`.")
        for fleet in self._fleets:
            fleet.run.do_last_acts()
        has_error |= bool(dead) or any(fleet.run.has_failed_last_act for fleet in self._fleets)
        sys.exit(exit_status(has_error=has_error, has_waiting=has_waiting))


def tell(text: str) -> None:
    """Print a remark on standard error."""
    click.echo(printable(text), err=True)


def _inventory_and_playbook(arguments: Sequence[str], *, takes_playbook: bool) -> tuple[str | None, str | None]:
    """Tell which argument is the inventory and which the playbook. One alone may be either."""
    if len(arguments) > 1 + takes_playbook:
        raise click.UsageError(f"{arguments[-1]} is one argument too many. Put commas between the names of hosts.")
    if "" in arguments:
        raise click.UsageError("An argument is empty. Name an inventory, or leave it out to use your lab's.")
    if takes_playbook:
        arguments = [lab.playbook_named(one) or one for one in arguments]
    if takes_playbook and arguments and lab.is_playbook(arguments[0]):
        arguments = arguments[::-1]
        return (None, arguments[0]) if len(arguments) == 1 else (arguments[0], arguments[1])
    inventory, playbook, *_ = *arguments, None, None
    return inventory, playbook


def fleet_command(command: Callable[..., None], *, takes_playbook: bool = False) -> Callable[..., None]:
    """
    Give a command its INVENTORY and the common options, as a `Runner` in its first argument. That also takes the
    command's playbook, frameworks, --verbose and --diff, if it has them.
    """

    @options.limit
    @options.data
    @click.option("--same-sudo-password", is_flag=True, help="Ask for sudo's password even where there is no terminal.")
    @options.as_json
    @functools.wraps(command)
    def run(same_sudo_password: bool, limit: tuple[str, ...], data: dict[str, Any], as_json: bool, **own: Any) -> None:
        frameworks, stray = options.take_frameworks(own)
        given = [one for one in (own.pop("inventory"), own.pop("playbook_argument", None)) if one is not None]
        inventory, playbook = _inventory_and_playbook([*stray, *given], takes_playbook=takes_playbook)
        playbook = own.pop("playbook", None) or playbook
        detail = own.pop("verbose", False), own.pop("diff", False)
        password = click.prompt("sudo password", hide_input=True, err=True) if same_sudo_password else None
        try:
            command(
                Runner(inventory, limit, data, as_json, password, frameworks, playbook, not takes_playbook, *detail),
                **own,
            )
        except HostError as error:  # one that concerns the controller, and so all hosts
            raise click.ClickException(printable(str(error))) from None

    if takes_playbook:
        run = click.argument(
            "playbook_argument", metavar="[PLAYBOOK]", required=False, shell_complete=completion.files
        )(run)
    return click.argument("inventory", required=False, shell_complete=completion.files)(run)

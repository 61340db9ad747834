"""One pyinfra run as dlbox sees it: a session for each host, and what is printed when the run ends."""

import ast
import os
import signal
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import click
from pyinfra.api import BaseStateCallback, Host, State

from dlbox import progress
from dlbox.bridge import compat, passwords, patches
from dlbox.bridge.connection import HostConnection
from dlbox.build import elections
from dlbox.errors import exit_status
from dlbox.report import summary
from dlbox.report.commands import INVENTORY, Commands
from dlbox.resources.base import Detail
from dlbox.session import Operation, Peers, Session
from dlbox.session.outcome import STOPS, Ending, Stop
from dlbox.settings import PREFIX, Settings
from dlbox.steps.context import PutOff
from dlbox.text import decode_saved, printable


@dataclass
class Member:
    connection: HostConnection
    session: Session
    # The operations that are dlbox's, by name.
    operations: list[str] = field(default_factory=list)
    # How many operations have started since dlbox's last one did. At 1, nobody else's has run in between.
    started: int = 0
    # The preview that was shown before the prompt, the errors in it, and the work that it puts off.
    shown: list[str] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)
    put_off: list[PutOff] = field(default_factory=list)


class Run(BaseStateCallback):
    def __init__(self, state: State) -> None:
        self._state = state
        self._members: dict[Host, Member] = {}
        self.is_dry = compat.is_dry_run()
        # Whether apt is asked what each transaction of a preview would do.
        self.simulates = True
        # Whether nothing may be changed, since the preview had nothing to agree to.
        self.is_only_a_check = False
        # These two hold for the sessions that are made from then on.
        self.detail = Detail(compat.is_verbose(), state.config.DIFF)
        inventory = compat.inventory_name(state)
        self.commands = Commands(
            None if inventory == INVENTORY else inventory, state.inventory.get_override_data(), len(state.inventory)
        )
        self.has_begun = False
        # Each preview that has been printed, with the first host that had it.
        self.previews: dict[tuple[str, ...], str] = {}
        # The hosts that one of dlbox's own commands was started on. pyinfra's command has its own list.
        self.chosen: Collection[Host] = ()
        self._peers = Peers(self._active_sessions, self._chosen_sessions)
        self.has_failed_last_act = False
        self._has_ended = False
        self._started = time.monotonic()
        state.add_callback_handler(self)
        if compat.is_command_line():
            signal.signal(signal.SIGINT, self.interrupt)
            patches.end_with(state, self._exit_status, self._why_empty)
            if progress.is_live():  # pyinfra's spinner would draw over the hosts' lines
                os.environ["PYINFRA_PROGRESS"] = "off"
        passwords.keep_off_command_lines()

    def show_in(self, detail: Detail) -> None:
        self.detail, self._state.config.DIFF = detail, detail.has_diff

    def member(self, host: Host) -> Member:
        if host not in self._members:
            connection = HostConnection(host, self.commands)
            self._members[host] = Member(connection, Session(connection, host.data.dict(), self._peers, self.detail))
        return self._members[host]

    def begin(self) -> None:
        """The operations start to execute, and what was found while they were prepared no longer counts."""
        self.has_begun = True
        elections.reset()
        for member in self._members.values():
            member.session.begin(Operation())
            member.session.start_afresh(acts=True)

    def _active_sessions(self) -> Iterator[Session]:
        return (self.member(host).session for host in self._state.active_hosts - self._state.failed_hosts)

    def _chosen_sessions(self) -> Iterator[Session]:
        """The sessions of all the chosen hosts, even of those that could not be reached."""
        hosts = self.chosen or filter(self._state.is_host_in_limit, self._state.inventory)
        return (self.member(host).session for host in hosts)

    def operation_host_start(self, state: State, host: Host, op_hash: str) -> None:  # type: ignore[override]
        self.member(host).started += 1

    def operation_host_error(self, state: State, host: Host, op_hash: str, *_: int) -> None:  # type: ignore[override]
        outcome = self.member(host).session.outcome
        if compat.operation_arguments(host, op_hash)["_ignore_errors"]:
            outcome.ignore_stop()
            return
        outcome.stopped(
            Stop(Ending.FAILED, f"An operation that is not dlbox's failed: {compat.name_of(state, op_hash)}.")
        )
        compat.mark_failed(host)

    def host_disconnect(self, state: State, host: Host) -> None:  # type: ignore[override]
        """Print the summary. pyinfra has no other hook after its table of results."""
        member = self.member(host)
        # pyinfra's own server.reboot disconnects too.
        if not (member.connection.is_closing or compat.is_executing_on(host)):
            self._end()

    def _sessions(self) -> list[Session]:
        return sorted((one.session for one in self._members.values() if one.operations), key=lambda one: one.name)

    def _exit_status(self) -> int:
        sessions = self._sessions()
        deferred = {one.name for one in sessions if one.outcome.is_deferred}
        has_failed = any(host.name not in deferred for host in self._state.failed_hosts)
        has_failed |= any(one.outcome.needs_attention for one in sessions)
        # A host that reboots as the run ends has no error.
        is_dead = any(one.dead_cuda and not one.outcome.last_act for one in sessions)
        return exit_status(
            has_error=has_failed or is_dead or self.has_failed_last_act,
            has_waiting=any(one.outcome.waits for one in sessions),
        )

    def _why_empty(self) -> str | None:
        deferred = [session.outcome.is_deferred for session in self._sessions()]
        if len(deferred) == len(self._state.failed_hosts) and all(deferred):
            return "Every host was deferred, for the reasons above. Run again later."
        return None

    def _end(self) -> None:
        if compat.is_command_line() and not self._has_ended:
            self._has_ended = True
            if self.is_dry:
                summary.show_previews(self._sessions())
            summary.show(self._sessions(), self.commands)
            summary.show_next(self._sessions(), self.commands, time.monotonic() - self._started)
            self.do_last_acts()

    def sessions(self) -> list[Session]:
        return [member.session for member in self._members.values()]

    def do_last_acts(self) -> None:
        for host, member in self._members.items():
            if act := member.session.outcome.last_act:
                try:
                    with compat.on(host):
                        member.connection.open()
                        act()
                except STOPS as error:
                    click.echo(printable(f"{host.name} is not rebooted, so reboot it yourself. {error}"), err=True)
                    self.has_failed_last_act = True

    def interrupt(self, *_: object) -> None:
        """End at once on Ctrl-C. pyinfra's own handler exits 0, and only once every command in flight has ended."""
        try:
            for session in self._sessions():
                session.outcome.stopped(
                    Stop(Ending.INTERRUPTED, "A change that had begun goes on; run again to finish.")
                )
            summary.show(self._sessions(), self.commands)
        finally:
            os._exit(130)


@cache
def run_of(state: State) -> Run:
    return Run(state)


@cache
def misplaced_settings(state: State) -> str | None:
    """Complain of a setting at the top of an inventory, from where pyinfra silently takes only lists of hosts."""
    path = Path(compat.inventory_name(state) or "")
    if not (path.suffix == ".py" and path.is_file()):
        return None
    assigned = (
        node for node in ast.parse(decode_saved(path.read_bytes())).body if isinstance(node, ast.Assign | ast.AnnAssign)
    )
    names = (
        one.id
        for node in assigned
        for one in ast.walk(node)
        if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)
    )
    for name in (name for name in names if name.lower().startswith(PREFIX)):
        is_group = name in state.inventory.groups and name.lower().removeprefix(PREFIX) not in Settings.__annotations__
        if not is_group and not any(name in host.data.dict() for host in state.inventory):
            return f"{name} is set at the top of {path}, where it has no effect. Move it to group_data/all.py."
    return None

"""One run of a playbook under `dlbox deploy`: its preview, its execution, and how each host has fared."""

import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from pyinfra.api import Host

from dlbox.bridge import compat, embedding, inventories, playbook
from dlbox.bridge.runs import Member, run_of
from dlbox.commands.single_step import Report
from dlbox.report import summary
from dlbox.report.preview import in_short
from dlbox.resources.base import batches
from dlbox.session.outcome import Ending, Stop
from dlbox.settings import LOCAL


@dataclass(frozen=True)
class Failure:
    cause: str


class Fleet(Protocol):
    hosts: list[Host]

    def connect(self) -> dict[str, str]:
        """Connect to the hosts, and give the cause for each that cannot be reached."""


class Deployment:
    def __init__(self, fleet: Fleet, path: str, *, is_dry: bool, with_preview: bool) -> None:
        """Add the playbook's operations for each host. Without a preview, each is previewed only as it begins."""
        self._hosts, self._run, self._has_run = fleet.hosts, run_of(fleet.hosts[0].state), False
        self._run.is_dry = is_dry
        self.sessions = [self._run.member(host).session for host in self._hosts]
        embedding.log_only_what_operations_say()
        self._refuse(fleet.connect())
        # A build is shared among all the hosts of the run, so they must be known before any is previewed.
        embedding.take_part(self._hosts[0].state, hosts := self._going_on())
        prepare = partial(playbook.prepare, path, with_preview=with_preview)
        answers: Mapping[str, bool | Failure] = {}
        if hosts:
            answers = inventories.each(hosts, prepare, Failure, stay_connected=True)
        self._refuse({name: one.cause for name, one in answers.items() if isinstance(one, Failure)})
        self.would_change = True in answers.values()
        self.previews = {host.name: self._preview(self._run.member(host)) for host in self._hosts}

    def _refuse(self, causes: Mapping[str, str]) -> None:
        for session in (one for one in self.sessions if one.name in causes):
            session.outcome.stopped(Stop(Ending.REFUSED, causes[session.name]))

    def _going_on(self) -> list[Host]:
        return [host for host in self._hosts if not self._run.member(host).session.outcome.stop]

    @staticmethod
    def _preview(member: Member) -> Report:
        session, outcome = member.session, member.session.outcome
        changes = [batch[0].description for batch in batches(session.operation.coming)] + outcome.others
        notes = list(dict.fromkeys([*outcome.notes, *(one.text for one in member.put_off)]))
        notes += filter(None, [in_short(session.operation.coming)])
        return Report(
            changes, summary.preview_lines(session), notes, None if str(outcome.stop) in notes else outcome.stop
        )

    def decline(self) -> None:
        """Nothing is to be run, so whatever would have stopped a host stands as its outcome."""
        for member in map(self._run.member, self._hosts):
            for stop in member.stops:
                member.session.outcome.stopped(stop)

    def execute(self, log: Callable[[str], None], *, is_agreed: bool) -> None:
        """Run the playbook. With nothing agreed to, it only checks each host, as a run that changes nothing does."""
        self._has_run, self._run.is_only_a_check = True, not is_agreed
        before = signal.signal(signal.SIGINT, self._run.interrupt)
        if hosts := self._going_on():
            playbook.execute(hosts, log if is_agreed else lambda _: None)
        signal.signal(signal.SIGINT, before)

    @property
    def has_error(self) -> bool:
        return any(one.outcome.has_error for one in self.sessions)

    @property
    def has_waiting(self) -> bool:
        return any(one.outcome.waits for one in self.sessions)

    @property
    def local_needs_reboot(self) -> bool:
        return any(one.name == LOCAL and one.outcome.needs_consent for one in self.sessions)

    @property
    def local_password(self) -> str | None:
        host = next(host for host in self._hosts if host.name == LOCAL)
        with compat.on(host):
            return compat.sudo_password(host, compat.connector_arguments(host))

    def to_json(self) -> dict[str, object]:
        answers: dict[str, object] = {}
        for host, session in zip(self._hosts, self.sessions, strict=True):
            outcome, preview, member = session.outcome, self.previews[host.name], self._run.member(host)
            changes = [*outcome.made, *outcome.others] if self._has_run else preview.changes
            lines = preview.lines or [line for shown in member.shown for line in shown.splitlines()]
            answers[host.name] = Report(changes, lines, outcome.notes, outcome.stop, bool(outcome.changed)).to_json()
        return answers

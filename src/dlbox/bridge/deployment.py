"""One run of a playbook under `dlbox deploy`: its preview, its execution, and how each host has fared."""

import signal
from collections.abc import Callable, Sequence
from typing import Protocol

from pyinfra.api import Host

from dlbox.bridge import compat, playbook
from dlbox.bridge.runs import run_of
from dlbox.commands.single_step import Report
from dlbox.report import summary
from dlbox.resources.base import batches
from dlbox.session import Session
from dlbox.session.outcome import Ending, Stop
from dlbox.settings import LOCAL


class Visit(Protocol):
    def __call__(
        self, action: Callable[[Session], bool | str], failure: Callable[[str], bool | str], *, stay_connected: bool
    ) -> dict[str, bool | str]: ...


class Deployment:
    def __init__(self, hosts: Sequence[Host], *, is_dry: bool) -> None:
        self._hosts, self._run = hosts, run_of(hosts[0].state)
        self._run.is_dry = is_dry
        self.sessions = [self._run.member(host).session for host in hosts]
        self.previews: dict[str, Report] = {}
        self.would_change = False
        compat.log_only_what_operations_say()

    def prepare(self, visit: Visit, path: str, *, with_preview: bool) -> None:
        """Add the playbook's operations for each host. Without a preview, each is previewed only as it begins."""
        answers = visit(lambda one: playbook.prepare(path, one, with_preview=with_preview), str, stay_connected=True)
        for host, session in zip(self._hosts, self.sessions, strict=True):
            answer, outcome = answers[host.name], session.outcome
            if isinstance(answer, str):
                outcome.stopped(Stop(Ending.REFUSED, answer))
            changes = [batch[0].description for batch in batches(session.operation.coming)] + outcome.others
            notes = list(dict.fromkeys([*outcome.notes, *(one.text for one in self._run.member(host).put_off)]))
            stop = None if str(outcome.stop) in notes else outcome.stop
            self.previews[host.name] = Report(changes, summary.preview_lines(session), notes, stop)
        self.would_change = True in answers.values()

    def execute(self, log: Callable[[str], None], *, is_agreed: bool) -> None:
        """With nothing agreed to, it still checks each host as a run that changes nothing does."""
        self._run.is_only_a_check = not is_agreed
        hosts = [host for host, session in zip(self._hosts, self.sessions, strict=True) if not session.outcome.stop]
        before = signal.signal(signal.SIGINT, self._run.interrupt)
        if hosts:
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
            has_run = self._run.has_begun and bool(outcome.begun)
            changes = [*outcome.made, *outcome.others] if has_run else preview.changes
            lines = preview.lines or [line for shown in member.shown for line in shown.splitlines()]
            answers[host.name] = Report(changes, lines, outcome.notes, outcome.stop, bool(outcome.changed)).to_json()
        return answers

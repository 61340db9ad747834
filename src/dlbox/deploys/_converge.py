"""The one pyinfra operation behind every step. It turns a step's `Change`s into pyinfra's commands."""

import atexit
import os
import signal
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import suppress

import pyinfra
from pyinfra import logger
from pyinfra.api import FunctionCommand, Host, State, operation
from pyinfra.context import ctx_host

from dlbox.checks import Finding, blockers
from dlbox.checks.diagnosis import diagnose
from dlbox.deploys import _summary, _turns
from dlbox.deploys._session import STOPS, Session
from dlbox.operations.shell import Change, Deferred, HostError, Unhealthy
from dlbox.plan.stack import Stack
from dlbox.settings import Settings, SettingsError
from dlbox.text import printable

# A step compares the host with the stack and yields what differs. While pyinfra executes, the code after a
# yield sees the host as changed. While it only detects changes, nothing is applied.
Step = Callable[[Session, Stack], Iterable[Change]]
Chore = Callable[[Session], Iterable[Change]]

_sessions: dict[Host, Session] = {}


def session_of(host: Host) -> Session:
    if not _sessions and pyinfra.is_cli:
        # pyinfra has no hook after its own table of results, and runs no operation on a failed host.
        atexit.register(lambda: _summary.show(_sessions.values()))
        signal.signal(signal.SIGINT, _interrupted)
    return _sessions.setdefault(host, Session(host))


def current_settings() -> Settings:
    """Those of the host that a playbook is being prepared for. Bad ones are refused by its first operation."""
    host = ctx_host.get()
    assert host is not None
    try:
        return session_of(host).settings
    except SettingsError:
        return Settings()


def _interrupted(*_: object) -> None:
    """pyinfra's own handler exits 0, and only once every command in flight has ended."""
    for session in _sessions.values():
        session.failure = session.failure or "interrupted. A change that had begun goes on; run again to finish."
    _summary.show(_sessions.values())
    os._exit(130)


def converge(name: str, step: Step, log: str) -> None:
    """
    Bring one part of the GPU stack into line. A host with no card is left alone.

        converge(name="Set up the loader", step=changes, log="loader")
    """

    def with_stack(session: Session) -> Iterable[Change]:
        if session.stack is None:
            session.say(session.why_left_alone)
            return require_health(session, None)
        return step(session, session.stack)

    tend(name=name, step=with_stack, log=log)


@operation()
def tend(step: Chore, log: str) -> Generator[FunctionCommand, None, None]:
    """
    Apply what a step yields, on any host. `log` names the step's log file there.

    .. code:: python

        tend(name="Set up the data drive", step=changes, log="data_drive")
    """
    host = ctx_host.get()
    assert host is not None
    session = session_of(host)
    if not session.failure:
        try:
            yield from _commands(session, step, log)
        except STOPS as error:
            _stop(session, error)
            if not session.executing:
                host.state.fail_hosts({host})
    if session.failure and session.executing:
        # Raising here would abort every host. A command that fails stops this one alone.
        yield FunctionCommand(_fail, [], {})


def _commands(session: Session, step: Chore, log: str) -> Generator[FunctionCommand, None, None]:
    session.catch_up()
    if session.executing:
        _turns.settle(session)
        for change in step(session):
            if not _turns.claim(session):
                session.original = None
                session.forget()
                yield from _commands(session, step, log)
                return
            yield FunctionCommand(_apply, [change, log], {})
    else:
        # pyinfra stops at the first yield, so everything that would change is listed before it.
        changes = list(step(session))
        for change in changes:
            session.say(f"would {change.description}")
        session.last = (session.machine, session.stack)
        if changes:
            yield FunctionCommand(_fail, [], {})  # never run: pyinfra calls the operation again to execute
    session.last = (session.machine, session.stack)


def _apply(state: State, host: Host, change: Change, log: str) -> bool:
    session = session_of(host)
    host.log(printable(change.description))
    session.changed = True
    try:
        session.shell.apply(change, log)
    except STOPS as error:
        session.forget()
        with suppress(*STOPS):
            for undoing in change.undo() if change.undo else ():
                session.shell.apply(undoing, log)
        _stop(session, error)
        return False
    session.forget()
    return True


def _fail(state: State, host: Host) -> bool:
    return False


def _stop(session: Session, error: Exception) -> None:
    word = "failed" if session.changed else "refused"
    word = "deferred" if isinstance(error, Deferred) else "needs attention" if isinstance(error, Unhealthy) else word
    session.failure = printable(f"{word}. {error}")
    session.host.log_styled(session.failure, log_func=logger.error, fg="red")


def refuse_on(findings: Iterable[Finding]) -> None:
    if found := list(findings):
        kind = Deferred if all(finding.code == "gpu-busy" for finding in found) else HostError
        raise kind(" ".join(map(str, found)))


def require_health(session: Session, stack: Stack | None) -> Iterable[Change]:
    """What is still wrong at the end is not dlbox's to mend."""
    errors = [one for one in diagnose(session.machine, session.settings, stack) if one.severity == "error"]
    if errors and session.executing:
        raise Unhealthy(" ".join(map(str, errors)))
    return ()


def require_space(session: Session, stack: Stack, steps: Collection[str]) -> None:
    """Each step is checked once: later in the run, its own downloads have used some of the room."""
    refuse_on(blockers.disk_space(session.machine, stack, set(steps) - session.space_checked))
    session.space_checked.update(steps)

"""The one pyinfra operation behind every step. It turns a step's `Change`s into pyinfra's commands."""

import atexit
from collections.abc import Callable, Collection, Generator, Iterable

import pyinfra
from pyinfra import logger
from pyinfra.api import FunctionCommand, Host, State, operation
from pyinfra.context import ctx_host

from dlbox.checks import Finding, blockers
from dlbox.deploys import _summary
from dlbox.deploys._session import STOPS, Session
from dlbox.operations.shell import Change, HostError
from dlbox.plan.stack import Stack
from dlbox.text import printable

# A step compares the host with the stack and yields what differs. While pyinfra executes, the code after a
# yield sees the host as changed. While it only detects changes, nothing is applied.
Step = Callable[[Session, Stack], Iterable[Change]]

_sessions: dict[Host, Session] = {}


def session_of(host: Host) -> Session:
    if not _sessions and pyinfra.is_cli:
        # pyinfra has no hook after its own table of results, and runs no operation on a failed host.
        atexit.register(lambda: _summary.show(_sessions.values()))
    return _sessions.setdefault(host, Session(host))


@operation()
def converge(step: Step, log: str) -> Generator[FunctionCommand, None, None]:
    """
    Bring one part of the stack into line. `log` names the step's log file on the host.

    .. code:: python

        converge(name="Set up the loader", step=_changes, log="loader")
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


def _commands(session: Session, step: Step, log: str) -> Generator[FunctionCommand, None, None]:
    session.catch_up()
    if session.stack is None:
        session.say(session.why_left_alone)
    elif session.executing:
        for change in step(session, session.stack):
            yield FunctionCommand(_apply, [change, log], {})
    else:
        # pyinfra stops at the first yield, so everything that would change is listed before it.
        changes = list(step(session, session.stack))
        for change in changes:
            session.say(f"would {change.description}")
        session.last = (session.machine, session.stack)
        if changes:
            yield FunctionCommand(_fail, [], {})  # never run: pyinfra calls the operation again to execute
    session.last = (session.machine, session.stack)


def _apply(state: State, host: Host, change: Change, log: str) -> bool:
    session = session_of(host)
    host.log(printable(change.description))
    try:
        session.shell.apply(change, log)
    except STOPS as error:
        session.changed = True
        _stop(session, error)
        return False
    session.changed = True
    session.forget()
    return True


def _fail(state: State, host: Host) -> bool:
    return False


def _stop(session: Session, error: Exception) -> None:
    session.failure = printable(f"{'failed' if session.changed else 'refused'}. {error}")
    session.host.log_styled(session.failure, log_func=logger.error, fg="red")


def refuse_on(findings: Iterable[Finding]) -> None:
    if text := " ".join(map(str, findings)):
        raise HostError(text)


def require_space(session: Session, stack: Stack, steps: Collection[str]) -> None:
    """Each step is checked once: later in the run, its own downloads have used some of the room."""
    refuse_on(blockers.disk_space(session.machine, stack, set(steps) - session.space_checked))
    session.space_checked.update(steps)

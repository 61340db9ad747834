"""The one pyinfra operation behind every public call. Its hosts go through their steps each at its own pace."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyinfra.api import FunctionCommand, Host, State, operation
from pyinfra.api.exceptions import PyinfraError
from pyinfra.api.operation import OperationMeta

from dlbox.bridge import compat
from dlbox.bridge.runs import Member, Run, misplaced_settings, run_of
from dlbox.engine import apply, compare, display
from dlbox.engine.compare import Preview
from dlbox.engine.session import STOPS, Session, failure_of
from dlbox.settings import Settings
from dlbox.steps.context import Step

__all__ = ["OperationMeta", "add"]

Steps = Sequence[Step] | Callable[[Settings], Sequence[Step]]


def add(name: str, steps: Steps, arguments: dict[str, Any]) -> OperationMeta:
    host = compat.current_host()
    run = run_of(host.state)
    if problem := misplaced_settings(host.state):
        raise PyinfraError(problem)
    member = run.member(host)
    if run.is_dry:
        compat.detect_changes(host.state)
    if not host.state.is_executing:
        member.session.after_others = compat.count_operations(host) > len(member.operations)
    member.operations.append(arguments.setdefault("name", name))
    meta: OperationMeta = converge(steps=steps, data=host.data.dict(), **arguments)
    return meta


@operation()
def converge(steps: Steps, data: dict[str, Any]) -> Generator[FunctionCommand, None, None]:
    """
    Bring a host into line with what the steps declare. `data` is the host's, as it was at the call.

    .. code:: python

        converge([steps.loader.STEP], host.data.dict(), name="Set up the loader")
    """
    host = compat.current_host()
    run = run_of(host.state)
    member = run.member(host)
    session = member.session
    session.use(data)
    if not host.state.is_executing:
        if _look_ahead(run, host, member, steps):
            yield FunctionCommand(_fail, [], {})  # never run: pyinfra calls the operation again to execute
        return

    _begin(run, member)
    with _stopping(session):
        chosen = steps(session.settings) if callable(steps) else steps
        preview = apply.prepare(session, chosen, lambda found: _show(run, host, member, found, "will"))
        if not preview.changes:
            _carry_out(session, chosen, preview)
    # Raising here would abort every host. A command that fails stops this one alone.
    if session.progress.failure:
        yield FunctionCommand(_fail, [], {})
    elif preview.changes:
        yield FunctionCommand(_change, [chosen, preview], {})


def _look_ahead(run: Run, host: Host, member: Member, steps: Steps) -> bool:
    """Preview the operation while pyinfra prepares. Only a dry run fails for what it finds: a real one looks again."""
    session = member.session
    try:
        chosen = steps(session.settings) if callable(steps) else steps
        session.ahead += [step.name for step in chosen]
        preview = compare.preview(session, chosen, with_apt=not run.is_quiet)
        session.coming += preview.changes
        session.progress.machine = session.machine
        if run.is_dry:
            session.progress.findings += preview.findings
        else:
            _show(run, host, member, preview, "would")
        if error := preview.error:
            raise error
    except STOPS as error:
        member.stops.append(str(error))
        session.say(failure := failure_of(error, changed=False), "error")
        if compat.operation_arguments(host)["_ignore_errors"]:
            session.progress.ignored.append(failure)
        elif run.is_dry:
            session.progress.failure = session.progress.failure or failure
            compat.mark_failed(host)
        return False
    return bool(preview.changes)


def _begin(run: Run, member: Member) -> None:
    session = member.session
    if not run.has_begun:
        run.begin()
    # Nothing holds from before the prompt, from before someone else's operation, or from a try that failed.
    if not session.acts or member.started != 1:
        session.start_afresh()
    session.coming, session.after_others, session.progress.failure, member.started = [], False, None, 0


def _show(run: Run, host: Host, member: Member, preview: Preview, verb: str) -> None:
    def lines(verb: str) -> tuple[str, ...]:
        return tuple(display.lines(preview.changes, verb, host.state.config.DIFF))

    if not preview.changes or (verb == "will" and "\n".join(lines("would")) in member.shown):
        return
    member.shown.append("\n".join(shown := lines(verb)))
    first = run.previews.setdefault(shown, host.name)
    for line in shown if first == host.name else [f"It {verb} get the same changes as {first}."]:
        member.connection.log(line)


def _change(state: State, host: Host, steps: Sequence[Step], preview: Preview) -> bool:
    session = run_of(state).member(host).session
    with _stopping(session):
        _carry_out(session, steps, preview)
    return not session.progress.failure


def _carry_out(session: Session, steps: Sequence[Step], preview: Preview) -> None:
    try:
        apply.carry_out(session, steps, preview)
    finally:
        session.ahead = []
    if session.is_solved:
        session.progress.machine = session.machine


def _fail(state: State, host: Host) -> bool:
    return False


@contextmanager
def _stopping(session: Session) -> Iterator[None]:
    try:
        yield
    except STOPS as error:
        session.ahead = []
        session.progress.failure = failure_of(error, session.progress.changed)
        session.connection.log(session.progress.failure, "error")

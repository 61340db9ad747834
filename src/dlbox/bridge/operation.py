"""The one pyinfra operation behind every public call. Its hosts go through their steps each at its own pace."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from pyinfra.api import FunctionCommand, Host, State, operation
from pyinfra.api.exceptions import PyinfraError
from pyinfra.api.operation import OperationMeta

from dlbox import settings
from dlbox.bridge import compat
from dlbox.bridge.runs import Member, Run, misplaced_settings, run_of
from dlbox.engine import apply, compare
from dlbox.engine.compare import Preview
from dlbox.errors import HostError
from dlbox.report import preview as display
from dlbox.session import Operation, Session
from dlbox.session.outcome import STOPS, Stop
from dlbox.settings import Settings, SettingsError
from dlbox.steps.context import Step

__all__ = ["OperationMeta", "add", "is_managed"]

Steps = Sequence[Step] | Callable[[Settings], Sequence[Step]]


def is_managed() -> bool:
    try:
        return settings.load(compat.current_host().data.dict()).manage
    except SettingsError:  # it may be dlbox_manage that is misspelt
        return False


def add(name: str, steps: Steps, arguments: dict[str, Any]) -> OperationMeta:
    host = compat.current_host()
    run = run_of(host.state)
    if problem := misplaced_settings(host.state):
        raise PyinfraError(problem)
    member = run.member(host)
    if run.is_dry:
        compat.detect_changes(host.state)
    if not host.state.is_executing:
        after_others = compat.count_operations(host) > len(member.operations)
        member.session.begin(replace(member.session.operation, after_others=after_others))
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
    if data != session.reader.data:  # a playbook may change a host's data between its operations
        session.start_afresh(data)
    with suppress(SettingsError):  # the steps report it
        if not settings.is_managed(data):
            session.outcome.is_watched = True
            return
    if not host.state.is_executing:
        if _look_ahead(run, host, member, steps):
            yield FunctionCommand(_fail, [], {})  # never run: pyinfra calls the operation again to execute
        return
    _begin(run, member)
    with _stopping(session):
        chosen = steps(session.settings) if callable(steps) else steps
        preview = apply.prepare(session, chosen, lambda found: _show(run, host, member, found, "will"))
        if not preview.changes:
            _apply(session, chosen, preview)
        elif run.is_only_a_check:
            raise HostError("The host has changed since the preview. Run again.")
    # Raising here would abort every host. A command that fails stops this one alone.
    if session.outcome.stop:
        yield FunctionCommand(_fail, [], {})
    elif preview.changes:
        yield FunctionCommand(_change, [chosen, preview], {})


def _look_ahead(run: Run, host: Host, member: Member, steps: Steps) -> bool:
    """Preview the operation while pyinfra prepares. Only a dry run fails for what it finds: a real one looks again."""
    session = member.session
    try:
        chosen = steps(session.settings) if callable(steps) else steps
        session.begin(replace(session.operation, ahead=[*session.operation.ahead, *chosen]))
        preview = compare.preview(session, chosen, with_apt=run.simulates)
        session.begin(replace(session.operation, coming=[*session.operation.coming, *preview.changes]))
        session.remember_state()
        member.put_off += preview.waiting
        if run.is_dry:
            session.outcome.findings += preview.findings
            session.outcome.put_off += preview.waiting
        else:
            _show(run, host, member, preview, "would")
        if error := preview.error:
            raise error
    except STOPS as error:
        member.stops.append(stop := Stop.of(error, has_changed=False))
        session.say(str(stop), "error")
        if run.is_dry and compat.operation_arguments(host)["_ignore_errors"]:
            session.outcome.ignored.append(stop)
        elif run.is_dry:
            session.outcome.stopped(stop)
            compat.mark_failed(host)
        return False
    return bool(preview.changes)


def _begin(run: Run, member: Member) -> None:
    if not run.has_begun:
        run.begin()
    # Nothing holds from before someone else's operation, or from a try that failed.
    if member.started != 1:
        member.session.start_afresh(acts=True)
    member.session.outcome.try_again()
    member.started = 0


def _show(run: Run, host: Host, member: Member, preview: Preview, verb: str) -> None:
    """Log a host's preview, unless it was shown before the prompt. Hosts with the same changes share one list."""

    def lines(verb: str) -> tuple[str, ...]:
        return tuple(display.lines(preview.changes, verb, member.session.detail))

    if not preview.changes or (verb == "will" and "\n".join(lines("would")) in member.shown):
        return
    member.shown.append("\n".join(shown := lines(verb)))
    first = run.previews.setdefault(shown, host.name)
    for line in shown if first == host.name else [f"It {verb} get the same changes as {first}."]:
        member.connection.log(line)


def _change(state: State, host: Host, steps: Sequence[Step], preview: Preview) -> bool:
    session = run_of(state).member(host).session
    with _stopping(session):
        _apply(session, steps, preview)
    return not session.outcome.stop


def _apply(session: Session, steps: Sequence[Step], preview: Preview) -> None:
    apply.apply_changes(session, steps, preview)
    session.remember_state()


def _fail(state: State, host: Host) -> bool:
    return False


@contextmanager
def _stopping(session: Session) -> Iterator[None]:
    try:
        yield
    except STOPS as error:
        session.begin(Operation())
        session.outcome.stopped(stop := Stop.of(error, has_changed=bool(session.outcome.changed)))
        if not session.outcome.last_act:
            session.connection.log(str(stop), "error")

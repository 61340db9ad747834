"""A playbook under one of dlbox's own commands: what it would change, and its run."""

from collections.abc import Callable, Sequence

import click
from pyinfra.api import Host
from pyinfra.api.exceptions import PyinfraError

from dlbox.bridge import compat, embedding
from dlbox.bridge.runs import run_of
from dlbox.commands.doctor import Pending
from dlbox.errors import HostError
from dlbox.session import Session
from dlbox.session.outcome import Ending, Stop


def pending(path: str, session: Session) -> Pending:
    """What a playbook would change on the present host, without asking apt. The check for drift uses it."""
    host = compat.current_host()
    run = run_of(host.state)
    run.simulates = False
    try:
        prepare(path, session)
    except HostError as error:
        return Pending(stops=[str(error)])
    changes = [change.description for change in session.operation.coming]
    return Pending(
        [*changes, *(f"run {name!r}" for name in session.outcome.others)],
        [stop.reason for stop in run.member(host).stops],
    )


def prepare(path: str, session: Session, *, with_preview: bool = True) -> bool:
    """Add a playbook's operations for the present host. It gives whether the preview shows any that would act."""
    host = compat.current_host()
    compat.detect_changes(host.state, detects=with_preview)
    try:
        embedding.prepare_playbook(host, path)
    except SyntaxError as error:
        raise HostError(f"{path} fails at line {error.lineno}: {error.msg}.") from None
    except (PyinfraError, click.ClickException) as error:
        raise HostError(f"{path} fails with {getattr(error, 'exception', error)!r}.") from None
    changing = compat.changing_operations(host) if with_preview else []
    session.outcome.others = _not_dlboxs(host, changing)
    return bool(changing)


def execute(hosts: Sequence[Host], log: Callable[[str], None]) -> None:
    """Run the operations that `prepare` has added for these hosts. Each host's outcome is in its session."""
    state = hosts[0].state
    run = run_of(state)
    for host in hosts:
        run.member(host).connection.listen(lambda text, name=host.name: log(f"[{name}] {text}"))  # type: ignore[misc]
    try:
        embedding.take_part(state, hosts)
        embedding.execute(state)
    except PyinfraError as error:  # a host that has failed has its own cause
        for host in hosts:
            run.member(host).session.outcome.stopped(Stop(Ending.INTERRUPTED, f"{error}."))
    for host in hosts:
        run.member(host).session.outcome.others = _not_dlboxs(host, compat.operations_that_changed(host))


def _not_dlboxs(host: Host, names: Sequence[str]) -> list[str]:
    own = tuple(run_of(host.state).member(host).operations)
    return [name for name in names if not name.endswith(own)]

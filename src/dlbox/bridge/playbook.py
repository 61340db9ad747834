"""What a user's own playbook would change, for the check for drift."""

import click
from pyinfra.api.exceptions import PyinfraError

from dlbox.bridge import compat
from dlbox.bridge.runs import run_of
from dlbox.commands.doctor import Pending
from dlbox.session import Session


def pending(path: str, session: Session) -> Pending:
    host = compat.current_host()
    member = run_of(host.state).member(host)
    try:
        compat.prepare_playbook(host, path)
    except (PyinfraError, click.ClickException) as error:
        return Pending(stops=[f"{path} fails with {getattr(error, 'exception', error)!r}"])
    others = (name for name in compat.changing_operations(host) if not name.endswith(tuple(member.operations)))
    changes = [*(change.description for change in session.operation.coming), *(f"run {name!r}" for name in others)]
    return Pending(changes, member.stops)

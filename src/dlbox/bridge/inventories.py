"""An inventory's hosts for dlbox's own commands, which use pyinfra as a library."""

# Importing pyinfra_cli makes the standard library cooperate with gevent, which must come before paramiko.
import pyinfra_cli  # noqa: F401

# isort: split
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from pyinfra.api import Host
from pyinfra.api.exceptions import PyinfraError

from dlbox.bridge import compat, embedding, patches
from dlbox.bridge.failures import why_unreachable
from dlbox.bridge.host_keys import Destination
from dlbox.bridge.runs import misplaced_settings, run_of
from dlbox.session import Session
from dlbox.session.outcome import STOPS
from dlbox.text import decode_saved

__all__ = ["Host", "each", "load"]

T = TypeVar("T")


def load(name: str, data: Mapping[str, Any], sudo_password: str | None) -> list[Host]:
    patches.judge_host_keys_with(Destination)
    patches.explain_failures_with(why_unreachable)
    try:
        state, inventory, config = embedding.load_inventory(name, data, _config_file(), os.getcwd())
    except SyntaxError as error:
        raise click.UsageError(f"Cannot load {error.filename}: line {error.lineno}: {error.msg}.") from None
    except (PyinfraError, click.ClickException, OSError, ValueError, TypeError, IndexError) as error:
        file, cause = getattr(error, "filename", None) or name, getattr(error, "exception", error)
        raise click.UsageError(f"Cannot load {file}: {cause}.") from None
    config.SUDO_PASSWORD = sudo_password or config.SUDO_PASSWORD
    state.init(inventory, config)
    if problem := misplaced_settings(state):
        raise click.UsageError(problem)
    return list(inventory)


def _config_file() -> str | None:
    """The config.py of the present folder, if it is pyinfra's. A research project's own is not to be run."""
    path = Path("config.py")
    is_pyinfras = path.is_file() and re.search(
        r"(?m)^\s*(from|import) (pyinfra|dlbox)\b", decode_saved(path.read_bytes())
    )
    return str(path) if is_pyinfras else None


def each(
    hosts: Sequence[Host], action: Callable[[Session], T], failure: Callable[[str], T], *, stay_connected: bool = False
) -> dict[str, T]:
    """Give `action` each host's session, all at once. A host that stops gets `failure`'s answer."""
    # Its tracebacks add nothing to "unreachable".
    logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)
    state = hosts[0].state
    run = run_of(state)

    def one(host: Host) -> T:
        member = run.member(host)
        member.connection.listen(lambda _: None)
        with compat.on(host):
            try:
                member.connection.open()
                answer = action(member.session)
            except STOPS as error:
                answer = failure(str(error))
            else:
                if stay_connected:
                    return answer
            member.connection.close()
            return answer

    return dict(zip((host.name for host in hosts), state.pool.map(one, hosts), strict=True))

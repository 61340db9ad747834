"""An inventory's hosts for dlbox's own commands, which use pyinfra as a library."""

# Importing pyinfra_cli makes the standard library cooperate with gevent, which must come before paramiko.
import pyinfra_cli  # noqa: F401

# isort: split
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from pyinfra.api import Host
from pyinfra.api.exceptions import ConnectError, PyinfraError

from dlbox.bridge import compat
from dlbox.bridge.runs import run_of
from dlbox.engine.session import STOPS, Session

T = TypeVar("T")


def load(name: str, data: Mapping[str, Any], sudo_password: str | None) -> list[Host]:
    try:
        config_file = "config.py" if Path("config.py").exists() else None
        state, inventory, config = compat.load_inventory(name, data, config_file, os.getcwd())
    except (PyinfraError, click.ClickException) as error:
        raise click.UsageError(f"Cannot load {name}: {getattr(error, 'exception', error)}") from None
    config.SUDO_PASSWORD = sudo_password or config.SUDO_PASSWORD
    state.init(inventory, config)
    return list(inventory)


def each(hosts: Sequence[Host], action: Callable[[Session], T], failure: Callable[[str], T]) -> dict[str, T]:
    """All at once."""
    # Its tracebacks add nothing to "unreachable".
    logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)
    state = hosts[0].state
    run = run_of(state)
    run.is_quiet = True

    def one(host: Host) -> T:
        member = run.member(host)
        member.connection.listen(lambda _: None)
        with compat.on(host):
            try:
                host.connect(raise_exceptions=True, show_errors=False)
                return action(member.session)
            except ConnectError as error:
                return failure(f"Unreachable: {error}")
            except STOPS as error:
                return failure(str(error))
            finally:
                member.connection.close()

    return dict(zip((host.name for host in hosts), state.pool.map(one, hosts), strict=True))

"""Visit an inventory's hosts through pyinfra's API, all at once."""

import logging
import os
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

import click

# Importing pyinfra_cli makes the standard library cooperate with gevent, which must come before paramiko.
from pyinfra_cli.inventory import make_inventory
from pyinfra_cli.util import exec_file

# isort: split
from pyinfra.api import Config, Host, State
from pyinfra.api.exceptions import ConnectError, PyinfraError
from pyinfra.context import ctx_config, ctx_host, ctx_inventory, ctx_state

from dlbox.deploys._session import STOPS, Session
from dlbox.operations.shell import close

T = TypeVar("T")


def visit(
    inventory: str,
    limit: tuple[str, ...],
    data: Mapping[str, Any],
    action: Callable[[Session], T],
    failure: Callable[[str], T],
) -> dict[str, T]:
    """`action`'s answer for each host, or `failure`'s for one that is unreachable or refused."""
    # Its tracebacks add nothing to "unreachable".
    logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)
    state = _load(inventory, data)
    hosts = [
        host
        for host in state.inventory
        if not limit or any(fnmatch(host.name, pattern) or pattern in host.groups for pattern in limit)
    ]
    if not hosts:
        raise click.UsageError(f"{inventory} has no host{' that matches --limit' if limit else ''}.")

    def one(host: Host) -> T:
        with ctx_host.use(host):
            try:
                host.connect(raise_exceptions=True, show_errors=False)
                return action(Session(host))
            except ConnectError as error:
                return failure(f"Unreachable: {error}")
            except STOPS as error:
                return failure(str(error))
            finally:
                close(host)

    return dict(zip((host.name for host in hosts), state.pool.map(one, hosts), strict=True))


def _load(inventory: str, data: Mapping[str, Any]) -> State:
    if inventory.endswith(".py") and not Path(inventory).exists():
        raise click.UsageError(f"There is no inventory file {inventory}. `dlbox init .` writes one.")
    state, config = State(), Config()
    state.cwd = os.getcwd()
    ctx_state.set(state)
    ctx_config.set(config)
    try:
        if Path("config.py").exists():
            exec_file("config.py")
        config.SUDO_PASSWORD = click.get_current_context().meta.get("sudo_password") or config.SUDO_PASSWORD
        hosts = make_inventory(inventory, cwd=state.cwd, override_data=dict(data))
    except (PyinfraError, click.ClickException) as error:
        raise click.UsageError(f"Cannot load {inventory}: {getattr(error, 'exception', error)}") from None
    ctx_inventory.set(hosts)
    state.init(hosts, config)
    return state

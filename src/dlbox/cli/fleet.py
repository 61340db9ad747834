"""Visit an inventory's hosts through pyinfra's API, all at once."""

import os
import signal
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

import click

# This makes the standard library cooperate with gevent, which must come before paramiko.
from dlbox.bridge import inventories

# isort: split
from dlbox.engine.session import Session

T = TypeVar("T")


def visit(
    inventory: str,
    limit: tuple[str, ...],
    data: Mapping[str, Any],
    action: Callable[[Session], T],
    failure: Callable[[str], T],
) -> dict[str, T]:
    """`action`'s answer for each host, or `failure`'s for one that is unreachable or refused."""
    # Nothing here needs tidying, and a goodbye to a host that hangs would hang too.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    if inventory.endswith(".py") and not Path(inventory).exists():
        raise click.UsageError(f"There is no inventory file {inventory}. `dlbox init .` writes one.")
    hosts = [
        host
        for host in inventories.load(inventory, data, click.get_current_context().meta.get("sudo_password"))
        if not limit or any(fnmatch(host.name, pattern) or pattern in host.groups for pattern in limit)
    ]
    if not hosts:
        raise click.UsageError(f"{inventory} has no host{' that matches --limit' if limit else ''}.")
    return inventories.each(hosts, action, failure)

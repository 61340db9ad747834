"""Visit an inventory's hosts through pyinfra's API, all at once."""

import os
import signal
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

import click

# This makes the standard library cooperate with gevent, which must come before paramiko.
from dlbox.bridge import inventories

# isort: split
from contextlib import suppress

from dlbox.bridge.runs import run_of
from dlbox.session import Session
from dlbox.settings import SettingsError, is_managed
from dlbox.text import several

T = TypeVar("T")


class Fleet:
    def __init__(
        self, inventory: str, limit: tuple[str, ...], data: Mapping[str, Any], sudo_password: str | None
    ) -> None:
        # Nothing here needs tidying, and a goodbye to a host that hangs would hang too.
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
        self._listed = _load(inventory, data, sudo_password)
        self.hosts = [
            host
            for host in self._listed
            if not limit or any(fnmatch(host.name, pattern) or pattern in host.groups for pattern in limit)
        ]
        if not self.hosts:
            raise click.UsageError(f"{inventory} has no host{' that matches --limit' if limit else ''}.")

    def leave_out_watched(self) -> list[str]:
        """For a command that works on what dlbox manages. It gives the names of those that are only watched."""
        watched = []
        for host in self.hosts:
            with suppress(SettingsError):  # that host is refused when it is visited
                watched += [] if is_managed(host.data.dict()) else [host.name]
        self.hosts = [host for host in self.hosts if host.name not in watched]
        if not self.hosts:
            raise click.UsageError(f"dlbox_manage is False for {several(watched)}, so this command has no host.")
        return watched

    def members(self, group: str) -> list[str]:
        """The names of a group's hosts, with those that --limit leaves out."""
        return [host.name for host in self._listed if group == "all" or group in host.groups]

    def sessions(self) -> list[Session]:
        """Those of the hosts that have been visited."""
        return run_of(self.hosts[0].state).sessions()

    def do_last_acts(self) -> bool:
        """Reboot the controller, if that is due. It gives False if that has failed."""
        (run := run_of(self.hosts[0].state)).do_last_acts()
        return not run.has_failed_last_act

    def connect(self) -> dict[str, str]:
        """Connect to every host, and give the cause for each that cannot be reached."""
        causes = self.visit(lambda _: "", str, stay_connected=True)
        return {name: cause for name, cause in causes.items() if cause}

    def visit(
        self,
        action: Callable[[Session], T],
        failure: Callable[[str], T],
        names: Collection[str] | None = None,
        *,
        stay_connected: bool = False,
    ) -> dict[str, T]:
        """`action`'s answer for each host, or `failure`'s for one that is unreachable or refused."""
        chosen = [host for host in self.hosts if names is None or host.name in names]
        return inventories.each(chosen, action, failure, stay_connected=stay_connected) if chosen else {}


def _load(inventory: str, data: Mapping[str, Any], sudo_password: str | None) -> list[inventories.Host]:
    path, convert = Path(inventory), f"`dlbox init DIR --from {inventory}` converts an inventory of Ansible's."
    if path.suffix.lower() in (".ini", ".yml", ".yaml"):
        raise click.UsageError(f"{inventory} is not a pyinfra inventory. {convert}")
    if path.is_dir() or (path.suffix == ".py" and not path.exists()):
        raise click.UsageError(f"There is no inventory file {inventory}. `dlbox init .` writes one.")
    try:
        return inventories.load(inventory, data, sudo_password)
    except click.UsageError as error:
        hint = f" {convert}" if path.is_file() and path.suffix != ".py" else ""
        raise click.UsageError(error.message + hint) from None

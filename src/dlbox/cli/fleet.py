"""Visit an inventory's hosts through pyinfra's API, all at once."""

import os
import signal
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

import click

# This makes the standard library cooperate with gevent, which must come before paramiko.
from dlbox.bridge import inventories

# isort: split
from dlbox import paths
from dlbox.bridge import compat, sudo
from dlbox.bridge.inventories import Host
from dlbox.bridge.runs import run_of
from dlbox.catalog import FRAMEWORKS
from dlbox.cli import lab
from dlbox.report.commands import INVENTORY
from dlbox.session import Session
from dlbox.settings import LOCAL, PREFIX, SettingsError, as_spelt, is_managed, value
from dlbox.settings.read import suggest
from dlbox.text import several

T = TypeVar("T")


class Fleet:
    def __init__(
        self, inventory: str, limit: tuple[str, ...], data: Mapping[str, Any], sudo_password: str | None
    ) -> None:
        # Nothing here needs tidying, and a goodbye to a host that hangs would hang too.
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
        names = inventory.replace(",", " ").split()
        labs_own = _lab_that_has(inventory, names, data, sudo_password)
        self.inventory = INVENTORY if labs_own else inventory
        self._listed = labs_own or load(inventory, data, sudo_password)
        if not self._listed:
            raise click.UsageError(f"{inventory} has no host.")
        self.hosts = _chosen(_chosen(self._listed, names if labs_own else ()), limit)
        self.run = run_of(self.hosts[0].state)
        # The hosts that have just been found unreachable, so that the next visit need not wait for them again.
        self._unreachable: dict[str, str] = {}

    def default_frameworks(self, named: Mapping[str, str]) -> None:
        """
        Decide on the frameworks that no setting mentions. Where the command line names some, the others are not wanted.
        This machine, if no inventory describes it, has those that it has been given before.
        """
        has_named_some = False
        with suppress(SettingsError):  # each host is refused for it when it is visited
            has_named_some = any(value(name, given) for name, given in named.items())
        for host in self.hosts:
            mentioned, is_bare = set(map(as_spelt, host.data.dict())), self.inventory == LOCAL
            for name in FRAMEWORKS:
                if PREFIX + name not in mentioned and (is_bare or has_named_some):
                    setattr(host.data, PREFIX + name, is_bare and os.path.lexists(f"{paths.HOME}/{name}"))

    def leave_out_watched(self) -> list[str]:
        """Drop the hosts that are only watched, and give their names."""
        watched = []
        for host in self.hosts:
            with suppress(SettingsError):  # that host is refused when it is visited
                if not is_managed(host.data.dict()):
                    watched.append(host.name)
        self.hosts = [host for host in self.hosts if host.name not in watched]
        if not self.hosts:
            raise click.UsageError(f"dlbox_manage is False for {several(watched)}, so this command has no host.")
        return watched

    def members(self, group: str) -> list[str]:
        """The names of a group's hosts, with those that --limit leaves out."""
        return [host.name for host in self._listed if group == "all" or group in host.groups]

    def ask_for_sudo_password(self) -> None:
        """On a terminal, ask once for all the hosts whose sudo wants a password that the settings do not give."""
        if sys.stdin.isatty() and (without := [host for host in self.hosts if not sudo.has_password(host)]):
            self._unreachable = self.connect([host.name for host in without])
            sudo.ask([host for host in without if host.name not in self._unreachable])

    def connect(self, names: Collection[str] | None = None) -> dict[str, str]:
        """Connect to the hosts, and give the cause for each that cannot be reached."""
        causes = self.visit(lambda _: "", str, names, stay_connected=True)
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
        self.run.chosen = self.hosts
        chosen = [host for host in self.hosts if names is None or host.name in names]
        unreachable, self._unreachable = self._unreachable, {}
        asked = [host for host in chosen if host.name not in unreachable]
        answers = inventories.each(asked, action, failure, stay_connected=stay_connected) if asked else {}
        return {
            one.name: failure(unreachable[one.name]) if one.name in unreachable else answers[one.name] for one in chosen
        }


def names_in(hosts: Sequence[Host]) -> list[str]:
    """The names of the hosts, and of their groups."""
    return list(
        dict.fromkeys([*(host.name for host in hosts), *(name for one in hosts for name in compat.named_groups(one))])
    )


def _matches(host: Host, pattern: str) -> bool:
    return pattern in (host.name, "all", *host.groups) or fnmatch(host.name, pattern)


def _chosen(hosts: list[Host], patterns: Sequence[str]) -> list[Host]:
    """The hosts that match. A pattern that matches none is refused, or a mistyped host would pass for a quiet one."""
    for pattern in patterns:
        if not any(_matches(host, pattern) for host in hosts):
            names = names_in(hosts)
            hint = f"{suggest(pattern, names)} It has {several(names, 12)}."
            raise click.UsageError(f"The inventory has no host that matches {pattern!r}.{hint}")
    return [host for host in hosts if not patterns or any(_matches(host, pattern) for pattern in patterns)]


def _lab_that_has(inventory: str, names: Sequence[str], data: Mapping[str, Any], password: str | None) -> list[Host]:
    """
    All of the lab's hosts, if the names in the inventory's place are of some of them, and otherwise none. As a bare
    list of hosts, they would lose their settings.
    """
    folder = lab.find()
    if Path(inventory).exists() or inventory.endswith(".py") or not (folder and lab.is_lab(folder)):
        return []
    here = Path.cwd()
    os.chdir(folder)
    hosts = load(INVENTORY, data, password)
    if any(_matches(host, name) for host in hosts for name in names):
        return hosts
    os.chdir(here)
    return []


def load(inventory: str, data: Mapping[str, Any], sudo_password: str | None) -> list[Host]:
    path, convert = Path(inventory), f"`dlbox init lab --from {inventory}` converts an inventory of Ansible's."
    if path.suffix.lower() in (".ini", ".yml", ".yaml"):
        raise click.UsageError(f"{inventory} is not a pyinfra inventory. {convert}")
    if path.is_dir() or (path.suffix == ".py" and not path.exists()):
        hint = (
            "In a lab's folder, no inventory need be named." if lab.find() else "`dlbox init lab` makes a lab's folder."
        )
        raise click.UsageError(f"There is no file {inventory}. {hint}")
    if lab.is_playbook(inventory):
        raise click.UsageError(f"{inventory} is a playbook, and not an inventory.")
    try:
        return inventories.load(inventory, data, sudo_password)
    except click.UsageError as error:
        hint = f" {convert}" if path.is_file() and path.suffix != ".py" else ""
        raise click.UsageError(error.message + hint) from None

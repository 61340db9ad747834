"""The parts of pyinfra and paramiko that dlbox replaces, because they have no option for what it needs."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from getpass import getpass
from typing import Any

import click
import gevent
import gevent.subprocess
import paramiko.file
import pyinfra
from pyinfra.api import Inventory, State
from pyinfra.api.exceptions import ConnectError, PyinfraError
from pyinfra.connectors import util

# pyinfra knows these words only with "sudo-rs:" before them. Ubuntu 26.04 installs it as sudo.
_SUDO_RS = "sudo: interactive authentication is required"
_may_prompt = ContextVar("may_prompt", default=True)
_is_apart = ContextVar("is_apart", default=False)

# paramiko gives up on a command's output at the first byte that is not UTF-8, which a login script may well print.
paramiko.file.u = lambda line: line.decode(errors="replace")  # type: ignore[attr-defined]


class PasswordNeeded(Exception):
    pass


def end_with(state: State, status: Callable[[], int], why_empty: Callable[[], str | None]) -> None:
    """
    Have the pyinfra command exit with that status. It knows only 0 and 1. A run that has lost all of its hosts ends
    with the words of `why_empty`, if it has any, and not with pyinfra's error.
    """
    from pyinfra_cli import cli as command_line
    from pyinfra_cli.exceptions import CliError

    class Ending(CliError):  # type: ignore[misc]
        def show(self, file: object = None) -> None:
            pyinfra.logger.warning(f"--> {self}")

    def ending(words: str, code: int) -> Ending:
        error = Ending(words)
        error.exit_code = code
        return error

    original: Callable[..., None] = partial(State.fail_hosts, state)

    def fail_hosts(*arguments: Any, **options: Any) -> None:
        try:
            original(*arguments, **options)
        except PyinfraError as error:
            if not state.active_hosts and (said := why_empty()):
                raise ending(said, status()) from None
            raise CliError(str(error)) from None

    def ask() -> str:
        """pyinfra takes only an empty line for a yes, and would take that from a pipe."""
        if not sys.stdin.isatty():
            click.echo(err=True)
            raise ending("There is no terminal to ask on, so it ends here. To go on without asking, pass -y.", 2)
        with suppress(EOFError):
            answer = input()
            return "" if answer.strip().lower() in ("y", "yes") else answer
        return "end of input"

    state.fail_hosts = fail_hosts  # type: ignore[method-assign]
    vars(command_line).update(_exit=lambda: sys.exit(status()), input=ask)


def _getpass(prompt: str) -> str:
    if not _may_prompt.get():
        raise PasswordNeeded
    return getpass(prompt)


@contextmanager
def sudo_prompts(allowed: bool) -> Iterator[None]:
    """
    Allow pyinfra's prompt for sudo's password, or have it raise `PasswordNeeded`. The prompt blocks every host, and
    with no terminal it ends the run in EOFError. Other people's operations still get it.
    """
    util.getpass = _getpass  # type: ignore[assignment]
    if _SUDO_RS not in util.SUDO_PASSWORD_REQUIRED_LINES:
        util.SUDO_PASSWORD_REQUIRED_LINES += (_SUDO_RS,)  # type: ignore[assignment]
    token = _may_prompt.set(allowed)
    try:
        yield
    finally:
        _may_prompt.reset(token)


@contextmanager
def apart_from_terminal() -> Iterator[None]:
    """
    Run the commands of @local in a session of their own, as SSH does. Otherwise Ctrl-C, or closing the window, would
    reach dpkg in the middle of a change.
    """
    vars(util)["Popen"] = _popen
    token = _is_apart.set(True)
    try:
        yield
    finally:
        _is_apart.reset(token)


def _popen(*arguments: Any, **options: Any) -> Any:
    return gevent.subprocess.Popen(*arguments, start_new_session=_is_apart.get(), **options)


@cache
def judge_host_keys_with(destination: Callable[..., Any]) -> None:
    """Have each connection, a jump host's too, take its known keys and its policy from a `host_keys.Destination`."""
    from pyinfra.connectors import ssh
    from pyinfra.connectors.sshuserclient import client

    ssh.connector_data_meta["ssh_strict_host_key_checking"].default = None
    pyinfras: Callable[..., None] = client.SSHClient.connect
    paramikos: Callable[..., None] = paramiko.SSHClient.connect
    names = ("config_file", "known_hosts_file", "strict_host_key_checking")

    def before_settings(self: Any, hostname: str, **given: Any) -> None:
        config, known_hosts, strictness = (given.get(f"_pyinfra_ssh_{name}") for name in names)
        if not (known_hosts and strictness == "yes"):
            self.dlbox_judge = destination(
                hostname, given.get("port"), given.get("username"), config, known_hosts, strictness
            )
            given |= {"_pyinfra_ssh_known_hosts_file": os.devnull, "_pyinfra_ssh_strict_host_key_checking": "yes"}
        pyinfras(self, hostname, **given)

    def before_connecting(self: Any, hostname: str, port: int = 22, *more: Any, **given: Any) -> None:
        if judge := getattr(self, "dlbox_judge", None):
            self._host_keys = judge.known_keys(hostname if int(port) == 22 else f"[{hostname}]:{port}")
            self.set_missing_host_key_policy(judge)
        paramikos(self, hostname, port, *more, **given)

    client.SSHClient.connect = before_settings  # type: ignore[method-assign,assignment]
    paramiko.SSHClient.connect = before_connecting  # type: ignore[method-assign]


@cache
def explain_failures_with(why_unreachable: Callable[[BaseException | None], str | None]) -> None:
    """Have a host that cannot be reached fail in these words, where there are any."""
    from pyinfra.connectors.ssh import SSHConnector

    original = SSHConnector.connect

    def connect(self: Any) -> None:
        try:
            original(self)
        except ConnectError as error:
            raise ConnectError(why_unreachable(error.__context__) or str(error)) from None

    SSHConnector.connect = connect  # type: ignore[method-assign]


@cache
def allow_commas_in_limit() -> None:
    """Have the pyinfra command read `--limit ws1,ws2` as dlbox does."""
    from pyinfra_cli import cli as command_line

    original = command_line._get_inventory_pattern_matches

    def matches(inventory: Inventory, patterns: Iterable[str], option: str) -> Any:
        return original(inventory, [name for given in patterns for name in given.replace(",", " ").split()], option)

    vars(command_line)["_get_inventory_pattern_matches"] = matches

"""Keep sudo's password, and whatever is in `_env`, off the command lines where pyinfra's own operations put them."""

import base64
import logging
import re
import shlex
from collections.abc import Callable, Mapping
from functools import cache, wraps
from typing import Any

from pyinfra import logger
from pyinfra.api import Host, QuoteString, StringCommand
from pyinfra.connectors import util
from pyinfra.connectors.local import LocalConnector
from pyinfra.connectors.ssh import SSHConnector

from dlbox.bridge import compat
from dlbox.text import without_secrets

# It marks the arguments of a command whose input starts with the password.
_FED = "_dlbox_password_is_fed"


class _Input:
    """A command's input, after the password. That is looked up late, since pyinfra may ask for it and try again."""

    def __init__(self, lines: list[str], host: Host, arguments: Mapping[str, Any]) -> None:
        self._lines, self._host, self._arguments = lines, host, arguments

    def readlines(self) -> list[str]:
        return [*filter(None, [compat.sudo_password(self._host, self._arguments)]), *self._lines]


def _lines(given: Any) -> list[str]:
    lines = given.readlines() if hasattr(given, "readlines") else given or []
    return list(lines) if isinstance(lines, list | tuple) else [lines]


def _feeding(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def run_shell_command(connector: Any, command: StringCommand, *given: Any, **arguments: Any) -> Any:
        # A terminal would echo its input, and su's password takes the input's place.
        if arguments.get("_get_pty") or arguments.get("_su_password"):
            return original(connector, command, *given, **arguments)
        variables = [f"{name}={value}" for name, value in (arguments.get("_env") or {}).items()]
        if variables:
            exports = base64.b64encode(f"export {shlex.join(variables)}".encode()).decode()
            command = StringCommand('read -r exports && eval "$(echo "$exports" | base64 -d)" &&', command)
            arguments |= {"_env": None, "_stdin": [exports, *_lines(arguments.get("_stdin"))]}
        if arguments.get("_sudo"):
            arguments |= {"_stdin": _Input(_lines(arguments.get("_stdin")), connector.host, arguments), _FED: True}
        return original(connector, command, *given, **arguments)

    return run_shell_command


def _reading(original: Callable[..., StringCommand]) -> Callable[..., StringCommand]:
    @wraps(original)
    def make_unix_command(command: StringCommand, **arguments: Any) -> StringCommand:
        helper = arguments.get("_sudo_askpass_path")
        if not (arguments.pop(_FED, False) and helper):
            return original(command, **arguments)
        variable, sudo = util.SUDO_ASKPASS_ENV_VAR, original(command, **arguments | {"_sudo_askpass_path": None})
        script = StringCommand(
            f"IFS= read -r {variable} && export {variable} && exec env", QuoteString(f"SUDO_ASKPASS={helper}"), sudo
        )
        return StringCommand("sh", "-c", QuoteString(script))

    return make_unix_command


def _hide_secrets(record: logging.LogRecord) -> bool:
    """Under --debug, pyinfra prints the inventory's data and each command's arguments."""
    if record.levelno == logging.DEBUG:
        record.msg, record.args = without_secrets(re.sub(r"'_env': \{.*?\}", "'_env': ***", record.getMessage())), ()
    return True


@cache
def keep_off_command_lines() -> None:
    vars(util)["make_unix_command"] = _reading(util.make_unix_command)
    logger.addFilter(_hide_secrets)
    for connector in (SSHConnector, LocalConnector):
        connector.run_shell_command = _feeding(connector.run_shell_command)  # type: ignore[method-assign]

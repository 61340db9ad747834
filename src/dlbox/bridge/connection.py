"""A pyinfra host as a `dlbox.remote.shell.Connection`."""

import os
import pwd
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from paramiko import SSHException
from pyinfra import logger
from pyinfra.api import Host, StringCommand
from pyinfra.api.exceptions import PyinfraError

from dlbox.bridge import compat, patches
from dlbox.bridge.failures import cause_of
from dlbox.errors import HostError, NoPassword, NoRoot
from dlbox.remote.script import Script
from dlbox.report.commands import Commands
from dlbox.settings import LOCAL
from dlbox.text import printable

_BROKEN = (OSError, EOFError, SSHException)
_NOT_ROOT = "dlbox-not-root"
_RUN_INPUT = 'eval "$(cat)"'
_SCRIPT_FOLLOWS = "dlbox-script-follows"


def _with_password(script: str, password: str, arguments: Mapping[str, Any], *, is_tried: bool) -> str:
    """
    A script that runs the given one through sudo. pyinfra's own way would put the password on a command line, and
    needs a helper in /tmp, which may be full or forbid programs.
    """
    options = [flag for key, flag in (("_use_sudo_login", "-i"), ("_preserve_sudo_env", "-E")) if arguments.get(key)]
    if user := arguments.get("_sudo_user"):
        options += ["-u", user]
    # A sudo that turns out to want no password leaves that line to the command, which skips it. Under `sudo -i`, the
    # login shell would expand any variable in this command.
    command = compat.command_line(f'eval "$(sed 1,/^{_SCRIPT_FOLLOWS}/d)"', arguments)
    fed = f"\n{_SCRIPT_FOLLOWS}\n{script}"
    trial = None if is_tried else shlex.join([*options, "true"])
    return Script("with-password", *options, *shlex.split(command), password=password, script=fed, trial=trial).text


def _operator(host: Host) -> str | None:
    """Who has started dlbox at the host's keyboard. Someone over SSH may share an account with the person there."""
    if host.name != LOCAL or not os.isatty(0) or "SSH_CONNECTION" in os.environ:
        return None
    if user := os.environ.get("SUDO_USER"):  # sudo drops SSH's variables, and keeps the display's
        return user if os.environ.get("DISPLAY", "").startswith(":") else None
    return pwd.getpwuid(os.getuid()).pw_name


class HostConnection:
    def __init__(self, host: Host, commands: Commands) -> None:
        self._host, self.name, self._commands = host, host.name, commands
        self.groups, self.operator = compat.named_groups(host), _operator(host)
        # Whether pyinfra may ask for sudo's password, which it does in the middle of a command.
        self.may_prompt = len(host.state.inventory) == 1 and os.isatty(0)
        self._tried_password: str | None = None
        self._listener: Callable[[str], None] | None = None
        # Whether dlbox itself is closing it, as against pyinfra at the end of the run.
        self.is_closing = False
        self._elevate = False
        self._is_password_refused = False
        self._abandoned: HostError | None = None

    def _arguments(self) -> dict[str, Any]:
        if self._abandoned:
            raise self._abandoned
        if not self._host.connected:
            raise HostError("It cannot be reached.")
        return compat.connector_arguments(self._host) | ({"_sudo": True, "_sudo_user": None} if self._elevate else {})

    def run(self, script: str, *, needs_root: bool = True) -> tuple[bool, list[str]]:
        """Run a script as root. Without `needs_root`, it runs as whoever logged in if sudo does not allow that."""
        if not needs_root:
            return self._run_as_far_as_allowed(script)
        ok, output = self._send(f"{Script('require-root', refusal=_NOT_ROOT).text}{script}", self._arguments())
        if _NOT_ROOT not in output:
            return ok, output
        if self._elevate:
            raise NoRoot("dlbox needs root here. Log in as root, or as a user who may use sudo.")
        self._elevate = True
        return self.run(script)

    def wants_password(self) -> bool:
        """Whether sudo wants a password that has not been given."""
        may_prompt, self.may_prompt = self.may_prompt, False
        try:
            self.run("true")
        except NoPassword:
            return True
        finally:
            self.may_prompt = may_prompt
        return False

    def takes_password(self, password: str) -> bool:
        """Try a password once. One that works is used from then on, by pyinfra's own operations too."""
        compat.keep_sudo_password(self._host, password)
        try:
            return self.run("true")[0]
        finally:
            compat.keep_sudo_password(self._host, self._tried_password)

    def do_without_root(self) -> None:
        self._is_password_refused = True

    def _run_as_far_as_allowed(self, script: str) -> tuple[bool, list[str]]:
        if compat.sudo_password(self._host, self._arguments()) and not self._is_password_refused:
            ok, output = self.run(script)
            if ok:
                return ok, output
            self._is_password_refused = True  # to try it again and again could lock the account
        return self._send(Script("as-far-as-allowed", script=script).text, self._arguments() | {"_sudo": False})

    def _send(self, script: str, arguments: dict[str, Any]) -> tuple[bool, list[str]]:
        """Run a script from standard input, which keeps it out of `ps` and of pyinfra's log."""
        password = compat.sudo_password(self._host, arguments)
        variables = (shlex.quote(f"{name}={value}") for name, value in (arguments.get("_env") or {}).items())
        script, arguments = "".join(f"export {one}\n" for one in variables) + script, arguments | {"_env": None}
        is_fed = bool(arguments.get("_sudo") and not arguments.get("_su_user"))
        if password and is_fed:
            script = _with_password(script, password, arguments, is_tried=password == self._tried_password)
            arguments = arguments | {"_sudo": False, "_chdir": None}
        arguments = arguments | {"_stdin": script, "_get_pty": False, "_timeout": None}
        try:
            with patches.sudo_prompts(allowed=self.may_prompt), patches.apart_from_terminal():
                ok, output = self._host.run_shell_command(StringCommand(_RUN_INPUT), **arguments)
        except patches.PasswordNeeded:
            raise NoPassword("sudo wants a password. Pass --same-sudo-password, or set _sudo_password.") from None
        except (*_BROKEN, PyinfraError) as error:
            raise HostError(f"The connection failed ({cause_of(error)}). Run again.") from error
        if ok and is_fed:
            self._tried_password = password
        if not ok and compat.has_lost_connection(self._host):
            raise self._abandoned or HostError("The connection was lost. A change that had begun goes on. Run again.")
        return ok, output.stdout_lines if ok else output.output_lines

    def upload(self, source: str, target: str) -> None:
        """Send a file as whoever logged in. With sudo, pyinfra would first leave it in /tmp, for all to read."""
        self._arguments()
        try:
            if not self._host.put_file(source, target):
                raise OSError("the host refused it")
        except (*_BROKEN, PyinfraError) as error:
            raise self._abandoned or HostError(f"Could not upload {source}: {cause_of(error)}.") from error

    def download(self, source: str, target: str) -> None:
        """Fetch a file that everyone may read. With sudo, pyinfra would first copy it to /tmp."""
        try:
            if not self._host.get_file(source, target):
                raise OSError("the host refused it")
        except _BROKEN as error:
            raise HostError(f"Could not fetch {source} to {target} on the controller: {cause_of(error)}.") from error

    def abandon(self, why: HostError) -> None:
        self._abandoned = why
        compat.hang_up(self._host)

    def close(self) -> None:
        self.is_closing = True
        # AttributeError is paramiko's answer to a command on a closed connection.
        with suppress(*_BROKEN, AttributeError):
            if self._host.connected:
                self._host.disconnect()
        self._host.connected = self.is_closing = False
        compat.hang_up(self._host)

    def reconnect(self) -> None:
        compat.hang_up(self._host)
        self.close()
        self.open()

    def open(self) -> None:
        self._abandoned = None
        try:
            self._host.connect(show_errors=False, raise_exceptions=True)
        except PyinfraError as error:
            raise HostError(f"Unreachable: {error}") from None

    def listen(self, listener: Callable[[str], None]) -> None:
        self._listener = listener

    def log(self, text: str, level: str = "info") -> None:
        text = printable(self._commands.completed(text, self.name))
        if self._listener:
            self._listener(text)
        elif level == "info":
            self._host.log(text)
        else:
            self._host.log_styled(text, log_func=getattr(logger, level), fg="red" if level == "error" else "yellow")

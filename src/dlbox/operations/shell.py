"""Run scripts on a host as root: reads, and changes that are locked, logged and shown as they go."""

import base64
import json
import os
import re
import shlex
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gevent
from paramiko import SSHException
from pyinfra import logger
from pyinfra.api import Host, StringCommand
from pyinfra.api.arguments import CONNECTOR_ARGUMENT_KEYS, pop_global_arguments
from pyinfra.api.exceptions import ConnectError, FactProcessError
from pyinfra.connectors.util import clear_askpass_cache

from dlbox import paths
from dlbox.facts import base
from dlbox.facts.base import Probe, Readings
from dlbox.operations import prompts
from dlbox.text import printable

RUN_ID = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:4]}"
PROGRESS_SECONDS = 20
_CHANGE_LOG_FORMAT = 1
_NOT_ROOT = "dlbox-not-root"
_ERROR = re.compile(r"^E: |\berror\b[:!]|^ERROR|No space left|Error:", re.IGNORECASE)

# `backup PATH` moves a file or folder that dlbox did not write out of the way. `keep PATH` copies it there.
# `point LINK TARGET` sets a link in one step, and backs up anything but a link in its place.
_PRELUDE = f"""\
umask 022; cd /
export LC_ALL=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
backups={paths.BACKUPS}/{RUN_ID}
backup_folder() {{ mkdir -p -m 700 {paths.BACKUPS}; mkdir -p "$backups${{1%/*}}"; }}
backup() {{ backup_folder "$1"; mv --backup=numbered -T "$1" "$backups$1"; }}
keep() {{ backup_folder "$1"; cp -pL --backup=numbered "$1" "$backups$1"; }}
point() {{
    if [ -e "$1" ] && [ ! -L "$1" ]; then backup "$1"; fi
    ln -sfT "$2" "${{1%/*}}/.dlbox~"; mv -fT "${{1%/*}}/.dlbox~" "$1"
}}
"""


class HostError(Exception):
    """Work on one host cannot go on. The message says what was seen, and what to do."""


class Deferred(HostError):
    """Nothing is wrong, but now is not the time."""


class Unhealthy(HostError):
    """The run has done what it can, and the rest takes a person."""


@dataclass(frozen=True)
class Change:
    """
    `script` runs under `set -e`. `before` runs first, on the controller: an upload, for example.
    If the script fails, the changes that `undo` gives are applied.
    """

    description: str
    script: str
    before: Callable[[], object] | None = None
    undo: "Callable[[], Iterable[Change]] | None" = None


def close(host: Host) -> None:
    """pyinfra's own disconnect leaves the socket open."""
    # AttributeError is paramiko's answer to a command on a closed connection.
    with suppress(OSError, EOFError, SSHException, AttributeError):
        if host.connected:
            host.disconnect()
    host.connected = False
    _hang_up(host)


def _hang_up(host: Host) -> None:
    if client := getattr(host.connector, "client", None):
        client.close()
        gevent.sleep(0.01)  # lets whatever was reading from it end


class Shell:
    def __init__(self, host: Host, read_seconds: int) -> None:
        self.host = host
        self._read_seconds = read_seconds
        self._elevate = False
        self._silent: HostError | None = None

    def arguments(self) -> dict[str, Any]:
        """The connector arguments in force, such as `_env` and `_sudo_password`."""
        current = dict(self.host.current_op_global_arguments or {})
        given, _ = pop_global_arguments(self.host.state, self.host, current)
        arguments = {key: value for key, value in given.items() if key in CONNECTOR_ARGUMENT_KEYS}
        if self._elevate:
            arguments |= {"_sudo": True, "_sudo_user": None}
        return arguments

    def run(self, script: str) -> tuple[bool, list[str]]:
        """The script travels on standard input, which keeps it out of `ps` and of pyinfra's log."""
        if self._silent:
            raise self._silent
        guarded = f'[ "$(id -u)" = 0 ] || {{ echo {_NOT_ROOT}; exit 0; }}\n{script}'
        arguments = self.arguments() | {"_stdin": guarded, "_get_pty": False}
        try:
            with prompts.forbidden(len(self.host.state.inventory) > 1 or not os.isatty(0)):
                ok, output = self.host.run_shell_command(StringCommand('eval "$(cat)"'), **arguments)
        except prompts.PasswordNeeded:
            raise HostError("sudo wants a password. Pass --same-sudo-password, or set _sudo_password.") from None
        except (OSError, EOFError, SSHException) as error:
            raise HostError(f"The connection failed ({error or type(error).__name__}). Run again.") from error
        if _NOT_ROOT not in output.stdout_lines:
            return ok, output.stdout_lines if ok else output.output_lines
        if self._elevate:
            raise HostError("dlbox needs root here. Log in as root, or as a user who may use sudo.")
        self._elevate = True
        return self.run(script)

    def reconnect(self) -> None:
        """Whatever pyinfra left in the host's /tmp for sudo may be gone too."""
        self._silent = None
        clear_askpass_cache(self.host)
        close(self.host)
        try:
            self.host.connect(show_errors=False, raise_exceptions=True)
        except ConnectError as error:
            raise HostError(str(error)) from None

    def read(self, *probes: Probe) -> Readings:
        limit = self._read_seconds + max(probe.extra_seconds for probe in probes)
        late = HostError(f"It did not answer within {limit} s. If it is only slow, raise dlbox_read_timeout.")
        try:
            with gevent.Timeout(limit, late):
                ok, lines = self.run(base.script(probes))
        except HostError as error:
            if error is late:
                clear_askpass_cache(self.host)
                # SSH itself would wait for hours on a host that has frozen, and so would a change in flight.
                self._silent = late
                _hang_up(self.host)
            raise
        if not ok:
            said = printable(" ".join(line for line in lines if not line.startswith(base.PREFIX)))[-300:]
            raise HostError(f"The host could not be read as root: {said or 'the connection was lost'}.")
        try:
            return base.decode(lines)
        except FactProcessError as error:
            raise HostError(str(error)) from None

    def answer(self, script: str) -> str:
        """What one piece of read-only shell prints."""
        probe = Probe("answer", script)
        return self.read(probe).text(probe).strip()

    def upload(self, source: str, target: str) -> None:
        self.run(f"mkdir -p {shlex.quote(target.rpartition('/')[0])}")
        try:
            if not self.host.put_file(source, target, **self.arguments()):
                raise OSError("the host refused it")
        except (OSError, EOFError, SSHException) as error:
            raise HostError(f"Could not upload {source}: {error}.") from error

    def download(self, source: str, target: str) -> None:
        """Of a file that everyone may read: with sudo, pyinfra would first copy it to /tmp."""
        try:
            if not self.host.get_file(source, target):
                raise OSError("the host refused it")
        except (OSError, EOFError, SSHException) as error:
            raise HostError(f"Could not fetch {source}: {error}. Run again.") from error

    def apply(self, change: Change, step: str) -> None:
        """
        Output goes to a log on the host, so a dropped connection cannot interrupt dpkg. The lock makes
        the next run wait for a change that is still going.
        """
        if change.before:
            change.before()
        log = f"{paths.LOGS}/{step}.log"
        entry = json.dumps({"format": _CHANGE_LOG_FORMAT, "run": RUN_ID, "step": step, "change": change.description})
        script = f"""{_PRELUDE}
trap '' HUP PIPE
mkdir -p {paths.LOGS}; exec 9>{paths.LOCK}; flock 9
printf '\\n== %s %s\\n' "$(date -Is)" {shlex.quote(change.description)} >>{log}; start=$(wc -c <{log})
(trap - PIPE; set -e
{change.script}
) >>{log} 2>&1 9>&-
status=$?
printf '%s, "time": "%s", "status": %s}}\\n' {shlex.quote(entry[:-1])} "$(date -uIs)" $status \\
    >>{paths.LOGS}/changes.jsonl
[ $status = 0 ] || {{ printf 'dlbox-log '; tail -c +$((start + 1)) {log} | tail -c 200000 | base64 -w0; echo; }}
exit $status
"""
        ticker = gevent.spawn(self._show_progress, change, log)
        try:
            ok, lines = self.run(script)
        finally:
            ticker.kill()
        if not ok:
            raise HostError(f"Could not {change.description}:\n{_cause(lines)}\nThe whole log is {log}.")

    def _show_progress(self, change: Change, log: str) -> None:
        start = time.monotonic()
        while True:
            gevent.sleep(PROGRESS_SECONDS)
            try:
                last = self.read(probe := Probe("log", f"tail -c 2000 {log}")).text(probe).strip().rpartition("\n")[2]
            except HostError:
                return
            minutes, seconds = divmod(int(time.monotonic() - start), 60)
            self.host.log(f"  {minutes}:{seconds:02} {printable(last)[:110]}", logger.info)


def _cause(output: list[str]) -> str:
    """The first error in a log, which is usually the real one, and the log's end."""
    encoded = next((line[10:] for line in output if line.startswith("dlbox-log ")), "")
    try:
        text = base.clean(base64.b64decode(encoded))
    except ValueError:
        text = ""
    lines = [line for line in text.split("\n") if line.strip()] or [x for x in output if not x.startswith("dlbox-log")]
    first = [line for line in lines[:-6] if _ERROR.search(line)][:1]
    shown = [*first, *(["..."] if first else []), *lines[-6:]] or ["The connection was lost."]
    return "\n".join(f"    {printable(line)[:300]}" for line in shown)

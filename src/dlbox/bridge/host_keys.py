"""
Judge host keys as `ssh` would. pyinfra by itself trusts any key that it has not seen, whatever ssh's settings say.

ssh is asked for its settings and for the keys that it knows. Any other key is put to ssh itself, which then refuses it,
accepts it or asks, and records it, all as its user has set it up.
"""

import io
import os
import pwd
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gevent.lock import Semaphore
from paramiko import HostKeys, MissingHostKeyPolicy, PKey, SSHException
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from dlbox.text import decode

# One question at a time.
_TERMINAL = Semaphore()
_NO_LOGIN = ("PreferredAuthentications=none", "ControlPath=none", "ClearAllForwardings=yes", "RemoteCommand=none")


def _run(*command: str) -> str:
    try:
        return decode(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout)
    except FileNotFoundError:
        raise SSHException(f"{command[0]} is needed to check host keys. Install OpenSSH's client") from None


@contextmanager
def _output_held_back() -> Iterator[None]:
    """pyinfra's spinner would wipe ssh's question off the terminal."""
    held = io.StringIO()
    try:
        with redirect_stderr(held):
            yield
    finally:
        sys.stderr.write(held.getvalue())


def _options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


@dataclass
class Destination(MissingHostKeyPolicy):
    """One host as the inventory names it. Each of the other fields is None unless the inventory sets it."""

    name: str
    port: int | None = None
    user: str | None = None
    config_file: str | None = None
    known_hosts_file: str | None = None
    strictness: str | None = None

    @cached_property
    def _arguments(self) -> list[str]:
        # ssh ignores $HOME, which pyinfra goes by, and which sudo may have kept.
        home, own_home = Path.home(), pwd.getpwuid(os.getuid()).pw_dir
        config = self.config_file
        if not config and home != Path(own_home):
            config = str(home / ".ssh/config") if (home / ".ssh/config").exists() else os.devnull
        flags = {"-F": config, "-p": self.port, "-l": self.user}
        words = [word for flag, value in flags.items() if value for word in (flag, str(value))]
        files = [os.path.expanduser(self.known_hosts_file)] if self.known_hosts_file else []
        if not files and home != Path(own_home):
            usual = self._settings_with(words).get("userknownhostsfile", "").split()
            files = [re.sub(rf"^(~|{re.escape(own_home)})(?=/\.ssh/)", lambda _: str(home), one) for one in usual]
        return words + (_options("UserKnownHostsFile=" + " ".join(f'"{one}"' for one in files)) if files else [])

    def _settings_with(self, arguments: list[str]) -> Mapping[str, str]:
        return dict(line.partition(" ")[::2] for line in _run("ssh", "-G", *arguments, "--", self.name).splitlines())

    def known_keys(self, name_in_paramiko: str) -> HostKeys:
        """The keys that ssh has on record for this host, and has not had revoked."""
        settings, keys = self._settings_with(self._arguments), HostKeys()
        if "hostname" not in settings or settings.get("revokedhostkeys", "none") != "none":
            return keys
        host, port = settings["hostname"], settings["port"]
        name = settings.get("hostkeyalias") or (host if port == "22" else f"[{host}]:{port}")
        files = map(os.path.expanduser, f"{settings['userknownhostsfile']} {settings['globalknownhostsfile']}".split())
        found = (_run("ssh-keygen", "-F", name, "-f", file) for file in files if os.path.isfile(file))
        rows = [line.split() for text in found for line in text.splitlines() if line and not line.startswith("#")]
        revoked = {row[3] for row in rows if row[0] == "@revoked"}
        for row in (row for row in rows if not row[0].startswith("@") and row[2] not in revoked):
            with suppress(InvalidHostKey, SSHException):
                if entry := HostKeyEntry.from_line(f"{name_in_paramiko} {row[1]} {row[2]}"):
                    keys.add(name_in_paramiko, row[1], entry.key)
        return keys

    def _is_accepted(self, key: PKey, *, may_ask: bool) -> bool:
        """Whether ssh gets as far as the login, having been shown this same key."""
        settings = [*_NO_LOGIN, "ConnectTimeout=30", *([] if may_ask else ["BatchMode=yes"])]
        settings += [f"StrictHostKeyChecking={self.strictness}"] if self.strictness else []
        with tempfile.NamedTemporaryFile() as log:
            _run("ssh", "-vE", log.name, *self._arguments, *_options(*settings), "--", self.name, "true")
            said = decode(log.read())
        is_same = re.search(rf"Server host (key|certificate): \S+ {re.escape(key.fingerprint)}", said)
        return bool(is_same) and "SSH2_MSG_SERVICE_ACCEPT received" in said

    def missing_host_key(self, client: Any, hostname: str, key: PKey) -> None:
        if self._is_accepted(key, may_ask=False):
            return
        if sys.stdin.isatty():
            with _TERMINAL, _output_held_back():
                if self._is_accepted(key, may_ask=True):
                    return
        command = shlex.join(["ssh", *self._arguments, *_options("StrictHostKeyChecking=ask"), self.name, "true"])
        raise SSHException(
            f"its host key, {key.fingerprint}, is not known, or ssh rejects it. To check and record it, run: {command} "
        )

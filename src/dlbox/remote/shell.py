"""Run scripts on a host as root: reads under a time limit, and changes that are locked, journalled and logged."""

import json
import re
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import gevent

from dlbox import paths
from dlbox.errors import HostError
from dlbox.remote import probe
from dlbox.remote.probe import Probe, Readings
from dlbox.remote.script import Script
from dlbox.text import decode, printable, without_passwords

RUN_ID = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:4]}"
PROGRESS_SECONDS = 20
_CHANGE_LOG_FORMAT = 1
_ERROR = re.compile(r"^E: |\berror\b[:!]|^ERROR|No space left|Read-only file system|Error:", re.IGNORECASE)


class Connection(Protocol):
    """One host, as the bridge to pyinfra gives it. Each method raises HostError if the connection fails."""

    name: str
    # Those that the inventory puts it in by name, or else "all".
    groups: tuple[str, ...]

    def run(self, script: str, *, needs_root: bool = True) -> tuple[bool, list[str]]:
        """Gives whether it succeeded, and its lines."""

    def upload(self, source: str, target: str) -> None: ...

    def download(self, source: str, target: str) -> None: ...

    def abandon(self, why: HostError) -> None:
        """Hang up without a word to the host. Until `reconnect`, every use raises `why`."""

    def reconnect(self) -> None: ...

    def log(self, text: str, level: str = "info") -> None: ...

    def listen(self, listener: Callable[[str], None]) -> None:
        """Give it what would be logged."""


class Shell:
    def __init__(self, connection: Connection, read_seconds: int) -> None:
        self.connection = connection
        self._read_seconds = read_seconds

    def read(self, *probes: Probe, may_remember: bool = False, needs_root: bool = True) -> Readings:
        limit = self._read_seconds + max(one.extra_seconds for one in probes)
        late = HostError(f"It did not answer within {limit} s. If it is only slow, raise dlbox_read_timeout.")
        try:
            with gevent.Timeout(limit, late):
                ok, lines = self.connection.run(probe.command(probes, may_remember=may_remember), needs_root=needs_root)
        except HostError as error:
            if error is late:
                # SSH itself would wait for hours on a host that has frozen, and so would a change in flight.
                self.connection.abandon(late)
            raise
        if not ok:
            said = printable(" ".join(lines).partition(probe.MARKER)[0]).strip()[-300:]
            raise HostError(
                f"The host could not be read{' as root' * needs_root}: {said or 'the connection was lost'}."
            )
        return probe.readings(lines)

    def answer(self, one: Probe) -> str:
        return self.read(one).text(one).strip()

    def upload(self, source: str, target: str) -> None:
        """The host is asked for a sign of life meanwhile, so that an upload to a frozen one ends."""
        self.connection.run(Script("change/private-folder", target.rpartition("/")[0]).text)
        watcher = gevent.spawn(self._watch, Probe("progress", (target,)))
        try:
            self.connection.upload(source, target)
        finally:
            watcher.kill()

    def apply(self, script: Script, step: str, description: str, record: Mapping[str, Any]) -> None:
        """`record` goes into the journal first. The output goes to the step's log on the host."""
        log = f"{paths.LOGS}/{step}.log"
        line = json.dumps({"format": _CHANGE_LOG_FORMAT, "run": RUN_ID, "step": step, "change": description})
        whole = Script("apply", probe.MARKER, RUN_ID, log, description, line[:-1], json.dumps(record), script)
        watcher = gevent.spawn(self._watch, Probe("log", (log,)))
        try:
            ok, lines = self.connection.run(whole.text)
        finally:
            watcher.kill()
        if not ok:
            raise HostError(f"Could not {description}:\n{_cause(lines)}\nThe whole log is {log}.")

    def _watch(self, latest: Probe) -> None:
        start = time.monotonic()
        while True:
            gevent.sleep(PROGRESS_SECONDS)
            try:
                last = self.answer(latest).rpartition("\n")[2]
            except HostError:
                return
            minutes, seconds = divmod(int(time.monotonic() - start), 60)
            self.connection.log(f"  {minutes}:{seconds:02} {without_passwords(last)[:110]}")


def _cause(output: list[str]) -> str:
    """The first error in a log, which is usually the real one, and the log's end."""
    said = decode(probe.payload(output)).strip() or "\n".join(output).replace(probe.MARKER, "")
    lines = [line for line in said.split("\n") if line.strip()]
    first = [line for line in lines[:-6] if _ERROR.search(line)][:1]
    shown = [*first, *(["..."] if first else []), *lines[-6:]] or ["The connection was lost."]
    return "\n".join(f"    {printable(without_passwords(line))[:300]}" for line in shown)

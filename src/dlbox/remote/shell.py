"""Run scripts on a host as root: reads under a time limit, and changes that are locked, journalled and logged."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import gevent
from gevent.event import Event

from dlbox import paths, progress
from dlbox.errors import ChangedSinceRead, Deferred, HostError, NoRoot
from dlbox.progress import Progress
from dlbox.remote import probe
from dlbox.remote.gauge import Gauge, Meter
from dlbox.remote.probe import Probe, Question, Readings
from dlbox.remote.script import Script
from dlbox.text import decode, printable, size, without_passwords
from dlbox.unknown import Unknown


def new_run_id() -> str:
    """A name that sorts by its time."""
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:4]}"


RUN_ID = new_run_id()
# How often long work logs a line, and how often it is looked at where its progress is drawn.
PROGRESS_SECONDS, _LIVE_SECONDS = 20, 1.5
_CHANGE_LOG_FORMAT = 1
_LOGGED = ("step", "change", "key")
_GRACE_SECONDS = 10
# The exit statuses of lib/later.sh.
_LATER, _CHANGED = "75", "76"
_ERROR = re.compile(r"^E: |\berror\b[:!]|^ERROR|No space left|Read-only file system|Error:", re.IGNORECASE)

T = TypeVar("T")


class Connection(Protocol):
    """One host, as the bridge to pyinfra gives it. Each method raises HostError if the connection fails."""

    name: str
    # The groups that the inventory puts it in by name, or else "all".
    groups: tuple[str, ...]
    # The user who has started dlbox at this very host's keyboard, if anyone has.
    operator: str | None

    def run(self, script: str, *, needs_root: bool = True) -> tuple[bool, list[str]]:
        """Run a script, and give whether it succeeded, and its lines."""

    def do_without_root(self) -> None:
        """Do not try sudo's password again, since that could lock the account."""

    def upload(self, source: str, target: str) -> None: ...

    def download(self, source: str, target: str) -> None: ...

    def abandon(self, why: HostError) -> None:
        """Hang up without a word to the host. Until `reconnect`, every use raises `why`."""

    def reconnect(self) -> None: ...

    def log(self, text: str, level: str = "info") -> None: ...

    def listen(self, listener: Callable[[str], None]) -> None:
        """Send the listener what would otherwise be logged."""


@dataclass(frozen=True)
class Terms:
    """What holds for every script that is sent to a host."""

    # The run that its changes are journalled under.
    run_id: str = RUN_ID
    # Whether apt is to see the archive as it was when a round of updates fixed this host's target.
    uses_round_lists: bool = False

    @property
    def prelude(self) -> str:
        return f"export DLBOX_APT_LISTS={paths.ROUND_LISTS}\n" if self.uses_round_lists else ""


class Shell:
    """Reads and changes one host over its connection. Without `may_write`, every change is refused."""

    def __init__(
        self, connection: Connection, read_seconds: int, terms: Terms | None = None, *, may_write: bool = True
    ) -> None:
        self.connection, self._terms = connection, terms or Terms()
        self._read_seconds, self._may_write = read_seconds, may_write

    def _require_writable(self) -> None:
        if not self._may_write:
            raise HostError("dlbox_manage is False, so nothing is written to this host.")

    def read(self, *probes: Probe, may_remember: bool = False, needs_root: bool = True) -> Readings:
        """Run probes as one command. If one of them is stuck, those after it are sent again."""
        found: dict[str, bytes | Unknown] = {}
        while waiting := [one for one in dict.fromkeys(probes) if one.name not in found]:
            seconds = self._read_seconds + max(one.extra_seconds for one in waiting)
            command = self._terms.prelude + probe.command(
                waiting, seconds=seconds, may_remember=may_remember and self._may_write
            )
            ok, lines = self._run_within(seconds, command, needs_root)
            if not ok:
                said = printable(" ".join(lines).partition(probe.MARKER)[0]).strip()[-300:]
                raise (NoRoot if needs_root else HostError)(
                    f"The host could not be read{' as root' if needs_root else ''}: "
                    f"{said or 'its shell failed and printed nothing. See whether ssh can run a command there'}."
                )
            found |= probe.answers(lines, waiting, seconds)
        return Readings(found)

    def ask(self, question: Question[T], *, needs_root: bool = True) -> T | Unknown:
        return self.read(*question.probes, needs_root=needs_root).parsed(question.parse)

    def _run_within(self, seconds: int, command: str, needs_root: bool) -> tuple[bool, list[str]]:
        """Run a command, and hang up if it overruns its time limit, since the host has then most likely frozen."""
        late = HostError(f"It did not answer within {seconds} s. If it is only slow, raise dlbox_read_timeout.")
        try:
            with gevent.Timeout(seconds + _GRACE_SECONDS, late):
                return self.connection.run(command, needs_root=needs_root)
        except HostError as error:
            if error is late:
                # SSH itself would wait for hours on a host that has frozen, and so would a change in flight.
                self.connection.abandon(late)
            raise

    def run_unjournalled(self, script: Script) -> None:
        """Run a script that only does dlbox's own bookkeeping."""
        self._require_writable()
        ok, lines = self._run_within(self._read_seconds, script.text, needs_root=True)
        if not ok:
            raise HostError(printable(" ".join(lines)).strip()[-300:] or "A script failed, and printed nothing.")

    def upload(self, source: str, target: str) -> None:
        """Upload a file. The host is asked for a sign of life meanwhile, so that an upload to a frozen one ends."""
        self._require_writable()
        self.connection.run(Script("change/private-folder", folder=target.rpartition("/")[0]).text)
        with self._watching(
            f"upload {Path(source).name}", Meter(Gauge("sending", target, Path(source).stat().st_size))
        ):
            self.connection.upload(source, target)

    def apply(
        self, script: Script, record: Mapping[str, Any], gauge: Gauge = Gauge(), *, keeps_old_runs: bool = False
    ) -> None:
        """
        Make a change. `record` goes into the journal first, and the output goes to the step's log on the host.
        It raises Deferred for a change that must wait, and ChangedSinceRead for one whose grounds are gone.
        """
        self._require_writable()
        log, description = f"{paths.LOGS}/{record['step']}.log", record["change"]
        logged = {"format": _CHANGE_LOG_FORMAT, "run": self._terms.run_id} | {name: record[name] for name in _LOGGED}
        whole = Script(
            "apply",
            marker=probe.MARKER,
            RUN=self._terms.run_id,
            log=log,
            description=description,
            # The script adds the time and the status, and closes it.
            line=json.dumps(logged).removesuffix("}"),
            record=json.dumps(record),
            script=script,
            keeps_old_runs=keeps_old_runs,
        )
        with self._watching(description, Meter(gauge, log)):
            ok, lines = self.connection.run(self._terms.prelude + whole.text)
        if not ok:
            raise _failure(lines, description, log)

    @contextmanager
    def _watching(self, description: str, meter: Meter) -> Iterator[None]:
        """Show the progress of a change or an upload for as long as the block runs."""
        with progress.line(self.connection.name, description) as show:
            watcher = gevent.spawn(self._watch, meter, show, is_over := Event())
            try:
                yield
            finally:
                # The watcher is never killed, since that could leave a channel or a lock of the connection in use.
                # If its last read is slow, the run goes on beside it.
                is_over.set()
                watcher.join(_LIVE_SECONDS)

    def _watch(self, meter: Meter, show: Callable[[Progress], None], is_over: Event) -> None:
        start, last_read_seconds = time.monotonic(), 0.0
        # To measure a large folder takes time, which must not slow the work itself.
        while not is_over.wait(max(_LIVE_SECONDS, 5 * last_read_seconds) if progress.is_live() else PROGRESS_SECONDS):
            asked = time.monotonic()
            try:
                now = meter.progress(self.read(meter.probe))
            except HostError:
                return
            if is_over.is_set():
                return
            last_read_seconds = min(time.monotonic() - asked, PROGRESS_SECONDS / 5)
            show(now)
            if not progress.is_live():
                minutes, seconds = divmod(int(time.monotonic() - start), 60)
                amount = f"{size(now.done)} so far" if now.done and now.is_in_bytes else ""
                self.connection.log(f"  {minutes}:{seconds:02} {now.last_line or amount}")


def _failure(output: list[str], description: str, log: str) -> HostError:
    """The error for a change that did not succeed, from the exit status and the log that apply.sh has sent."""
    status, _, said = decode(probe.payload(output)).partition("\n")
    if not status:  # it ended before the change began, or was killed
        said = "\n".join(output).replace(probe.MARKER, "")
    lines = [printable(without_passwords(line))[:300] for line in said.split("\n") if line.strip()]
    if status == _LATER and (reasons := _with_prefix_removed("later: ", lines)):
        return Deferred(f"It cannot {description} now, since {reasons[-1]}. Run again later.")
    if status == _CHANGED and (things := _with_prefix_removed("changed: ", lines)):
        return ChangedSinceRead(f"It cannot {description} now, since {things[-1]} keeps changing. Run again later.")
    shown = lines[-6:]
    # The first error in a log is usually the real one.
    if first_error := next(filter(_ERROR.search, lines[:-6]), None):
        shown = [first_error, "...", *shown]
    silence = f"It ended with status {status}, and printed nothing." if status else "It was ended, and printed nothing."
    cause = "".join(f"    {line}\n" for line in shown or [silence])
    return HostError(f"Could not {description}:\n{cause}The whole log is {log}.")


def _with_prefix_removed(prefix: str, lines: list[str]) -> list[str]:
    """The rest of each line that starts with the prefix."""
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]

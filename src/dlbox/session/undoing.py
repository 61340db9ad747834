"""
Keep an undo to one run, however often it is killed and started again.

Each of an undo's changes names its run in the host's journal before it acts. The undo then stays open until a
controller has seen it end, and an undo with no name goes on with an open one. The controller also keeps an empty file
for it until its own exit, since it may be killed after it has told the hosts.
"""

import atexit
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import gevent

from dlbox.controller import files as controller_files
from dlbox.errors import HostError
from dlbox.facts.history import history
from dlbox.records.journal import Run
from dlbox.remote.script import Script
from dlbox.remote.shell import RUN_ID
from dlbox.session import Session
from dlbox.session.outcome import STOPS
from dlbox.steps.undo import target
from dlbox.unknown import required


def _notes() -> Path:
    """The controller's folder with an empty file for each undo that it has begun and not seen end."""
    return controller_files.folder("XDG_DATA_HOME", ".local/share", "open-undos")


def run_to_undo(session: Session, named: str | None) -> str | None:
    """
    The whole name of the run that all hosts undo. The first host to ask chooses it from every host's journal, before
    any of them has been changed.
    """
    chosen = session.peers.undo_targets
    if named not in chosen:
        chosen[named] = gevent.spawn(_choose, list(session.peers.chosen()), named)
    answer: str | HostError | None = chosen[named].get()
    if isinstance(answer, HostError):
        raise HostError(str(answer))
    return answer


def _choose(sessions: list[Session], named: str | None) -> str | HostError | None:
    readings = {one.name: gevent.spawn(_journal_of, one) for one in sessions}
    try:
        return target.choose({name: reading.get() for name, reading in readings.items()}, named)
    except HostError as error:
        return error


def _journal_of(session: Session) -> list[Run] | str:
    """A host's runs, or why they cannot be read. An undo counts as open while the controller has a note of it."""
    try:
        runs = required(session.reader.ask(history()))
    except STOPS as error:
        return str(error)
    return [replace(run, closed=False) if run.closed and os.path.exists(_notes() / run.id) else run for run in runs]


def open_undo(session: Session) -> None:
    """Note this run on the controller. If that cannot be done, the hosts' own record is left to serve."""
    if session.terms.run_id != RUN_ID:  # it is one host's part in a round, which keeps its own record
        return
    with suppress(OSError):
        _notes().mkdir(parents=True, exist_ok=True)
        (_notes() / RUN_ID).touch()


def close_undos(session: Session) -> None:
    """Close each undo of this host whose run is now undone. The controller's notes go once every host has come here."""
    runs = required(session.reader.ask(history()))
    undone = {run.id for run in runs if run.undone}
    ended = [run for run in runs if run.undoes in undone]
    if still_open := [run.id for run in ended if not run.closed]:
        session.reader.shell.run_unjournalled(Script("change/close-run", *still_open))
    closed = session.peers.closed_undos
    closed[session.name] = [run.id for run in ended]
    if all(one.name in closed for one in session.peers.chosen()):
        atexit.register(_forget, {run for own in closed.values() for run in own})


def _forget(runs: set[str]) -> None:
    for run in runs:
        with suppress(OSError):
            (_notes() / run).unlink()

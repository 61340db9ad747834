"""Wait for a host's own package work, and keep two controllers from taking turns at one host."""

import os
import time

import gevent

from dlbox.engine.session import Session
from dlbox.errors import Deferred
from dlbox.machine import Activity
from dlbox.remote.probe import Probe
from dlbox.remote.shell import RUN_ID

_PATIENCE_SECONDS = 3600
# A killed controller's connection takes a moment to close.
_GRACE_SECONDS = 3


def taken(activity: Activity) -> Deferred | None:
    if activity.run_pid and activity.last_run != RUN_ID:
        return _in_use(str(activity.last_run), activity.run_pid)
    return None


def _in_use(run: str, pid: str) -> Deferred:
    return Deferred(
        f"Another dlbox run, {run}, is changing this host. Run again when it has finished. "
        f"If its controller is gone, end its connection, which is process {pid} here."
    )


def settle(session: Session) -> bool:
    """A snapshot from the middle of someone else's change is no ground for a plan. Gives whether it had to wait."""
    start, has_waited = time.monotonic(), False
    while True:
        activity, waited = session.machine.activity, time.monotonic() - start
        if (error := taken(activity)) and has_waited and waited > _GRACE_SECONDS:
            raise error
        holder = "a change that an earlier run left going" if activity.changing else activity.dpkg
        if not holder and not error:
            return has_waited
        if waited > _PATIENCE_SECONDS:
            raise Deferred(f"It has waited an hour for {holder}. Run again when that has finished.")
        if not error:
            session.say(f"waiting for {holder}" + ("" if activity.changing else " to release dpkg's lock"))
        gevent.sleep(min(15, 0.5 + waited / 5))
        has_waited = True
        session.forget()


def claim(session: Session) -> bool:
    """
    Own the host until this run's connection ends, however it ends. A run that changes nothing never asks.
    False means that another run has been here since the snapshot.
    """
    if session.owns_host:
        return True
    answer, run, pid = [*session.shell.answer(Probe("claim", (RUN_ID, os.getpid()))).split(), "", "", ""][:3]
    if answer == "taken":
        raise _in_use(run, pid)
    session.owns_host = True
    return run in (RUN_ID, session.machine.activity.last_run or "")

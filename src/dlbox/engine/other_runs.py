"""Wait for a host's own package work, and keep two controllers from taking turns at one host."""

import time

import gevent

from dlbox.errors import Deferred
from dlbox.facts.activity import claim as claim_for
from dlbox.records.usage import Activity
from dlbox.remote.shell import RUN_ID
from dlbox.session import Session
from dlbox.unknown import required

_PATIENCE_SECONDS = 3600
# A killed controller's connection takes a moment to close.
_GRACE_SECONDS = 3


def taken(activity: Activity) -> Deferred | None:
    """The reason to stay away, if another run has the host."""
    if activity.run_pid and activity.last_run != RUN_ID:
        return _in_use(str(activity.last_run), activity.run_pid)
    return None


def _in_use(run: str, pid: str) -> Deferred:
    return Deferred(
        f"Another dlbox run, {run}, is changing this host. Run again when it has finished. "
        f"If its controller is gone, end its connection, which is process {pid} here."
    )


def _pause(waited: float) -> None:
    """Sleep before the next look at the host: the longer the wait has been, the longer."""
    gevent.sleep(min(15, 0.5 + waited / 5))


def wait_for_other_runs(session: Session) -> bool:
    """
    Wait until neither dpkg nor another run is changing the host, and give whether that took any waiting.
    A snapshot from the middle of someone else's change is no ground for a plan.
    """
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
        _pause(waited)
        has_waited = True
        session.reader.read_again()


def wait_for_change_in_flight(session: Session) -> None:
    """Wait for the end of a change whose controller has gone. Until then, what apt says of the host means nothing."""
    start = time.monotonic()
    while session.machine.activity.changing and time.monotonic() - start < _PATIENCE_SECONDS:
        if taken(session.machine.activity) and time.monotonic() - start > _GRACE_SECONDS:
            break
        session.say("waiting for a change that an earlier run left going")
        _pause(time.monotonic() - start)
        session.reader.read_again()


def claim(session: Session) -> bool:
    """
    Own the host until this run's connection ends, however it ends. A run that changes nothing never asks.
    False means that another run has been here since the snapshot.
    """
    before = required(session.reader.ask(claim_for(RUN_ID)))
    if before.pid:
        raise _in_use(before.run, before.pid)
    return before.run in (RUN_ID, session.machine.activity.last_run or "")

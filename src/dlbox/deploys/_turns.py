"""Wait for a host's own package work, and keep two controllers from taking turns at one host."""

import os
import time

import gevent

from dlbox import paths
from dlbox.deploys._session import Session
from dlbox.facts.activity import OWNER_FUNCTIONS
from dlbox.facts.base import Probe
from dlbox.machine import Activity
from dlbox.operations.shell import RUN_ID, Deferred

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


def settle(session: Session) -> None:
    """A snapshot from the middle of someone else's change is no ground for a plan."""
    start = time.monotonic()
    while True:
        activity, waited = session.machine.activity, time.monotonic() - start
        if (error := taken(activity)) and waited > _GRACE_SECONDS:
            raise error
        holder = "a change that an earlier run left going" if activity.changing else activity.dpkg
        if not holder and not error:
            return
        if waited > _PATIENCE_SECONDS:
            raise Deferred(f"It has waited an hour for {holder}. Run again when that has finished.")
        if not error:
            session.say(f"waiting for {holder}" + ("" if activity.changing else " to release dpkg's lock"))
        gevent.sleep(min(15, 0.5 + waited / 5))
        session.forget()


def claim(session: Session) -> bool:
    """
    Own the host until this run's connection ends, however it ends. A run that changes nothing never asks.
    False means that another run has been here since the snapshot.
    """
    if session.machine.activity.last_run == RUN_ID and session.machine.activity.run_pid:
        return True
    probe = Probe(
        "claim",
        f"""{OWNER_FUNCTIONS}
exec 8>{paths.OWNER}.lock; flock 8; run=
if owned && [ "$run" != {RUN_ID} ]; then echo "taken $run $pid"; exit; fi
echo "last $run"
# The nearest ancestor that is an SSH session, or on the controller itself, this program.
pid=$$
while [ "$pid" -gt 1 ] && [ "$pid" != {os.getpid()} ] && read -r stat </proc/$pid/stat; do
    case $stat in *' (sshd'*|*' (dropbear)'*) break ;; esac
    set -- ${{stat##*) }}; pid=$2
done
since=; [ "$pid" -le 1 ] || started "$pid"
echo "{RUN_ID} $pid $since" >{paths.OWNER}
""",
    )
    answer, run, pid = [*session.shell.read(probe).text(probe).split(), "", "", ""][:3]
    if answer == "taken":
        raise _in_use(run, pid)
    session.original = session.original or session.machine
    return run in (RUN_ID, session.machine.activity.last_run or "")

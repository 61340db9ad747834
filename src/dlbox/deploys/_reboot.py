"""Step: reboot into the new driver, if that is allowed and safe."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import gevent
from pyinfra.api import deploy

from dlbox import paths
from dlbox.checks import blockers, driver
from dlbox.deploys._converge import converge, refuse_on
from dlbox.deploys._session import Session
from dlbox.operations import files
from dlbox.operations.shell import Change, HostError
from dlbox.plan.apt_files import owned
from dlbox.plan.stack import Stack

_PATIENCE_MINUTES = 20


@deploy("reboot")
def reboot() -> None:
    """With dlbox_reboot on, reboot a host whose driver needs it, and wait until it is back."""
    converge(name="Load the new driver", step=_changes, log="reboot")


def _changes(session: Session, stack: Stack) -> Iterator[Change]:
    if session.settings.reboot and (
        stack.driver.install or list(driver.reboot(session.machine, session.settings, stack))
    ):
        yield from _reboot(session, stack)
    if not list(driver.reboot(session.machine, session.settings, stack)):
        yield from files.put(session.machine, {paths.REBOOTED: None})


def _reboot(session: Session, stack: Stack) -> Iterator[Change]:
    if session.executing:
        session.forget()  # a job may have started since the last look
    machine = session.machine
    boot = machine.activity.boot_id
    if boot in (None, _own_boot()):
        session.warn("It is not rebooted, since it is this controller, or shares its kernel.")
    elif holders := (*machine.driver.jobs, *machine.driver.desktop_programs):
        session.warn(f"The reboot is deferred: a GPU is in use by {', '.join(holders[:5])}.")
    elif not session.executing:
        yield Change("reboot", "")
    else:
        refuse_on(blockers.reboot(machine, session.settings, stack))
        # The note outlives the reboot, so that one which did not help is never repeated.
        note = files.write(paths.REBOOTED, owned(f"{driver.reboot_goal(machine, stack)} from {boot}\n"))
        yield Change(
            "reboot",
            f"""
if [ -e {paths.BUILD_LOCK} ] && ! flock -sn {paths.BUILD_LOCK} true; then
    echo 'error: TensorFlow is being built here'; exit 1
fi
command -v reboot; {note}
setsid sh -c 'sleep 2; reboot' </dev/null &
""",
        )
        _wait(session, boot)
        refuse_on(driver.reboot(session.machine, session.settings, stack))


def _own_boot() -> str | None:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None


def _wait(session: Session, old_boot: str | None) -> None:
    # paramiko logs a traceback for each try while the host is down.
    logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)
    session.say("waiting for it to come back")
    deadline = time.monotonic() + _PATIENCE_MINUTES * 60
    while time.monotonic() < deadline:
        gevent.sleep(4)
        session.forget()
        with suppress(HostError), gevent.Timeout(120, False):
            session.shell.reconnect()
            if session.machine.activity.boot_id not in (None, old_boot):
                session.say(f"it is back, on kernel {session.machine.driver.running_kernel}")
                return
    raise HostError(f"It has not come back with a new boot in {_PATIENCE_MINUTES} minutes. Look at its console.")

"""Wait for a host to come back from a reboot."""

import time
from collections.abc import Callable
from contextlib import suppress

import gevent

from dlbox import progress
from dlbox.engine import other_runs
from dlbox.errors import HostError
from dlbox.progress import Progress
from dlbox.session import Session

_PATIENCE_MINUTES = 20


def wait_for_boot(session: Session, old_boot: str | None) -> None:
    session.say("waiting for it to come back")
    with progress.line(session.name, "reboot") as show:
        _wait(session, old_boot, show)


def _wait(session: Session, old_boot: str | None, show: Callable[[Progress], None]) -> None:
    deadline = time.monotonic() + _PATIENCE_MINUTES * 60
    while time.monotonic() < deadline:
        show(Progress())
        gevent.sleep(2)
        session.reader.read_again(even_stuck=True)
        activity = None
        with suppress(HostError), gevent.Timeout(120, False):
            session.connection.reconnect()
            activity = session.machine.activity
        if activity and activity.boot_id not in (None, old_boot):
            session.reader.read_again()  # that read may have met it while it was still starting
            session.say(f"it is back, on kernel {session.machine.driver.running_kernel}")
            other_runs.claim(session)
            return
        if activity and activity.reboot_refusal:
            raise HostError(f'It has refused to reboot: "{activity.reboot_refusal}"')
    raise HostError(f"It has not come back with a new boot in {_PATIENCE_MINUTES} minutes. Look at its console.")

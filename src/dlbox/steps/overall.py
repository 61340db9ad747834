"""The first and the last step of the whole deploy."""

from collections.abc import Iterator

from dlbox.checks.diagnosis import diagnose
from dlbox.errors import Unhealthy
from dlbox.plan import presence
from dlbox.plan.stack import Stack
from dlbox.resources import Packages
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Step, gpu_step, refuse_on


def _plan(host: Context, stack: Stack) -> Iterator[Declared]:
    if presence.lacking(host.machine, stack):
        yield from map(Note, stack.reasons)
    # A driver that is half set up is left to its own step, which can undo it.
    if presence.has_driver(host.machine, stack.driver):
        yield from apt.finish_dpkg(host)
        if host.machine.dpkg_interrupted:
            # apt by itself takes up what was half unpacked, and brings what such packages lack.
            yield from apt.install(
                host, Packages("mend half-installed packages", "mend", (), verb="--fix-broken install")
            )


def require_health(host: Context) -> list[Note]:
    """What is still wrong at the end is not dlbox's to mend."""
    refuse_on(diagnose(host.machine, host.settings, host.stack), Unhealthy)
    return []


PLAN = gpu_step("plan", "plan", _plan)
RESULT = Step("plan", "result", lambda _: (), judge=require_health)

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
    damaged = [one.name for one in host.machine.packages.values() if one.half_installed]
    # A driver that is unpacked but not set up is left to its own step, which can take it back.
    if damaged or (host.machine.dpkg_interrupted and presence.has_driver(host.machine, stack.driver)):
        verb = "--fix-broken --reinstall install"
        yield from apt.install(host, Packages("mend half-installed packages", "mend", damaged, verb=verb))


def require_health(host: Context) -> list[Note]:
    """What is still wrong at the end is not dlbox's to mend."""
    refuse_on(diagnose(host.machine, host.settings, host.stack), Unhealthy)
    return []


PLAN = gpu_step("plan", "plan", _plan)
RESULT = Step("plan", "result", lambda _: (), judge=require_health)

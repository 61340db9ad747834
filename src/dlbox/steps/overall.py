"""The first and the last step of the whole deploy."""

from collections.abc import Iterator

from dlbox.checks import leftovers
from dlbox.checks.advice import checked
from dlbox.checks.diagnosis import diagnose
from dlbox.checks.in_use import jobs_on
from dlbox.errors import Unhealthy
from dlbox.plan import presence
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Packages, Purpose
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Obstacle, Step, gpu_step, refuse_on


def _plan(host: Context, stack: Stack) -> Iterator[Declared]:
    """Give the reasons for the chosen stack, and first mend what would be in the way of any other step."""
    if presence.lacking(host.machine, stack) or not host.machine.has_met_dlbox:
        yield from map(Note, stack.reasons)
    damaged = [one.name for one in host.machine.packages.values() if one.half_installed]
    # A driver that is unpacked but not set up is left to its own step, which can take it back.
    if damaged or (host.machine.dpkg_interrupted and presence.has_driver(host.machine, stack.driver)):
        verb = "--fix-broken --reinstall install"
        advice = leftovers.foreign_build_failure(host.machine)
        description = "mend half-installed packages"
        mend = Packages("mend:unfinished", description, damaged, verb=verb, purpose=Purpose.REPAIR, advice=advice)
        yield from apt.install(host, mend)
    if stack.driver.managed:
        yield from _clear_the_way(host)


def _clear_the_way(host: Context) -> Iterator[Declared]:
    """Remove or reinstall the remains of earlier drivers, which would break this one."""
    machine = host.machine
    for path in leftovers.removable_builds(machine):
        description = f"move {path}, whose source is gone, to the backups"
        yield Action(f"remove:{path}", description, Script("change/remove", path=path))
    for path in leftovers.removable_strays(machine):
        if jobs := jobs_on(machine):
            yield Obstacle(f"{path} stays while a GPU is in use by {jobs}.", passing=True)
        description = f"move {path}, which hides the driver's own, to the backups"
        script = in_turn(Script("change/remove", path=path), Script("change/ldconfig"))
        yield Action(f"remove:{path}", description, script, needs_idle=True)
    if names := leftovers.damaged_packages(machine):
        same = [f"{name}={machine.packages[name].version}" for name in names]
        description = f"reinstall {' '.join(names)}"
        again = Packages("mend:damaged", description, same, verb="--reinstall install", purpose=Purpose.REPAIR)
        yield from apt.install(host, again)


def require_health(host: Context) -> list[Note]:
    """Stop the host if it still has an error at the end, since that is not dlbox's to mend."""
    found = checked(
        diagnose(host.machine, host.settings, host.stack),
        host.machine,
        "The deploy could not mend that, so it takes a person.",
    )
    # A host that lacks a security fix still works, so its playbook goes on, and it may be a round's canary.
    fixes = [one for one in found if one.code == "security-fix-held"]
    refuse_on((one for one in found if one not in fixes), Unhealthy)
    # The driver that this run has set out to install is the fix, and the run ends with how to finish that.
    is_coming = bool(host.stack and host.stack.awaited)
    return [Note(str(one), fails_run=True) for one in fixes if one.severity == "error" and not is_coming]


PLAN = gpu_step("plan", "plan", _plan)
RESULT = Step("plan", "result", lambda _: (), judge=require_health)

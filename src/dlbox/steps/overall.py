"""The first and the last step of the whole deploy."""

from collections.abc import Iterator

from dlbox.checks import leftovers
from dlbox.checks.diagnosis import diagnose, without_deploy
from dlbox.errors import Unhealthy
from dlbox.machine import name_jobs
from dlbox.plan import presence
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Packages
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Obstacle, Step, gpu_step, refuse_on


def _plan(host: Context, stack: Stack) -> Iterator[Declared]:
    if presence.lacking(host.machine, stack):
        yield from map(Note, stack.reasons)
    damaged = [one.name for one in host.machine.packages.values() if one.half_installed]
    # A driver that is unpacked but not set up is left to its own step, which can take it back.
    if damaged or (host.machine.dpkg_interrupted and presence.has_driver(host.machine, stack.driver)):
        verb = "--fix-broken --reinstall install"
        advice = leftovers.foreign_build_failure(host.machine)
        yield from apt.install(
            host, Packages("mend half-installed packages", "mend", damaged, verb=verb, advice=advice)
        )
    if stack.driver.managed:
        yield from _clear_the_way(host)


def _clear_the_way(host: Context) -> Iterator[Declared]:
    machine = host.machine
    for path in leftovers.removable_builds(machine):
        yield Action(f"move {path}, whose source is gone, to the backups", Script("change/remove", path))
    for path in leftovers.removable_strays(machine):
        if machine.jobs:
            yield Obstacle(f"{path} stays while a GPU is in use by {name_jobs(machine.jobs)}.", passing=True)
        script = in_turn(Script("change/require-idle"), Script("change/remove", path), Script("change/ldconfig"))
        yield Action(f"move {path}, which hides the driver's own, to the backups", script)
    if names := leftovers.damaged_packages(machine):
        same = [f"{name}={machine.packages[name].version}" for name in names]
        description = f"reinstall {' '.join(names)}"
        yield from apt.install(host, Packages(description, "mend", same, verb="--reinstall install"))


def require_health(host: Context) -> list[Note]:
    """What is still wrong at the end is not dlbox's to mend."""
    found = diagnose(host.machine, host.settings, host.stack)
    refuse_on(without_deploy(found, "The deploy could not mend that, so it takes a person."), Unhealthy)
    return []


PLAN = gpu_step("plan", "plan", _plan)
RESULT = Step("plan", "result", lambda _: (), judge=require_health)

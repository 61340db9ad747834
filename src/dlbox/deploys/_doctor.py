"""Examine a host without changing it: the checks, and what each step would do."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from dlbox import paths
from dlbox.checks import DEPLOY, Finding, updates
from dlbox.checks.diagnosis import Examination, across, diagnose, worst_first
from dlbox.checks.verdict import verdict
from dlbox.deploys import (
    _base,
    _build,
    _cudnn,
    _data_drive,
    _docker,
    _driver,
    _frameworks,
    _loader,
    _nsight,
    _packages,
    _toolkit,
    _turns,
)
from dlbox.deploys._converge import Chore
from dlbox.deploys._session import Session
from dlbox.operations.shell import Change, HostError
from dlbox.plan.driver_packages import installed
from dlbox.plan.stack import Conflict, DriverChoice, Stack
from dlbox.plan.updates import waiting
from dlbox.settings import SettingsError

_STEPS = (_packages.sources, _driver.changes, _toolkit.changes, _cudnn.changes, _loader.changes, _frameworks.changes)


def unreachable(cause: str) -> Examination:
    return Examination(
        [Finding("unreachable", "error", cause, "Check that ssh reaches it, and that sudo works there.")]
    )


def examine(session: Session, *, ask_repositories: bool = False) -> Examination:
    try:
        settings = session.settings
    except SettingsError as error:
        return Examination([Finding("bad-setting", "error", str(error), "Correct the inventory.")])
    machine, stack, found = session.machine, None, []
    try:
        stack = session.stack
        if stack and ask_repositories:
            session.repositories.offers(machine)
    except (Conflict, HostError) as error:
        found.append(Finding("deploy-blocked", "error", str(error), "A deploy stops here until that is mended."))
    found += [*diagnose(machine, settings, stack), *session.repositories.findings]
    if paths.DRIVER_PIN in machine.files and (present := installed(machine)) and present.managed:
        found += _updates(session, present, stack, dated=ask_repositories)
    if busy := _turns.taken(machine.activity):
        found.append(Finding("run-in-progress", "info", str(busy), "Some findings may pass by themselves."))
    if stack and (changes := list(dict.fromkeys(_drift(session, stack)))):
        found.append(Finding("drift", "warning", f"A deploy would {'; '.join(changes)}.", DEPLOY))
    if stack and (outcome := verdict(machine)).status == "not verified":
        found.append(Finding("not-verified", "info", f"It is {outcome}.", "A deploy runs the benchmark once it can."))
    return Examination(worst_first(found), machine, stack)


def _updates(session: Session, present: DriverChoice, stack: Stack | None, *, dated: bool) -> Iterator[Finding]:
    archive = session.repositories.archive()
    held = list(waiting(session.machine, archive, present))
    days = session.repositories.ages([one.offer.url for one in held]) if dated else {}
    yield from updates.held_back(held, days, session.settings, stack.driver if stack else None)
    yield from updates.retired(archive, present)


def _drift(session: Session, stack: Stack) -> Iterator[str]:
    chores: list[Chore] = [_data_drive.changes, _base.changes, *([_docker.changes] if session.settings.docker else [])]
    steps: list[Callable[..., Iterable[Change]]] = [*_STEPS, _nsight.changes, _build.install]
    chores += [partial(step, stack=stack) for step in steps]
    for step in chores:
        try:
            yield from (change.description for change in step(session))
        except HostError as error:
            yield f"stop: {str(error).rstrip('.')}"
            return


def compare(fleet: dict[str, Examination]) -> dict[str, Examination]:
    """Add what shows only across hosts."""
    machines = {name: one.machine for name, one in fleet.items() if one.machine}
    for name, found in across(machines).items():
        fleet[name].findings = worst_first([*fleet[name].findings, *found])
    return fleet

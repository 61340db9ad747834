"""Examine a host without changing it: the checks, and what a deploy would do."""

from collections.abc import Callable, Sequence

from dlbox import paths, steps
from dlbox.checks import DEPLOY, Finding, updates
from dlbox.checks.diagnosis import Examination, across, diagnose, without_deploy, worst_first
from dlbox.checks.verdict import verdict
from dlbox.engine import turns
from dlbox.engine.compare import Preview, preview
from dlbox.engine.session import Session
from dlbox.errors import HostError
from dlbox.plan.driver_packages import installed
from dlbox.plan.stack import Conflict
from dlbox.plan.updates import waiting
from dlbox.settings import SettingsError


def unreachable(cause: str) -> Examination:
    return Examination(
        [Finding("unreachable", "error", cause, "Check that ssh reaches it, and that sudo works there.")]
    )


def examine(
    session: Session,
    *,
    ask_repositories: bool = False,
    pending: Callable[[Session], list[str]] | None = None,
    also: Sequence[str] = (),
) -> Examination:
    """`pending` lists what a deploy would do, if that deploy is not dl_box. `also` names more to read."""
    try:
        settings = session.settings
    except SettingsError as error:
        return Examination([Finding("bad-setting", "error", str(error), "Correct the inventory.")])
    session.offline = not ask_repositories
    session.also_read([*also, *(name for step in steps.wanted(settings) for name in step.reads)])
    machine, stack, found = session.machine, None, []
    try:
        stack = session.stack()
        if stack and ask_repositories:
            session.repositories.offers(machine)
    except (Conflict, HostError) as error:
        found.append(Finding("deploy-blocked", "error", str(error), "A deploy stops here until that is mended."))
    # Asking apt takes seconds, and is worth it only where apt may refuse.
    with_apt = ask_repositories and bool(machine.unmet)
    foreseen = Preview() if pending or found else preview(session, steps.wanted(settings), with_apt=with_apt)
    changes = pending(session) if pending else described(foreseen)
    found += foreseen.findings
    found += [*diagnose(machine, settings, stack), *session.repositories.findings]
    held = []
    if paths.DRIVER_PIN in machine.files and (present := installed(machine)) and present.managed:
        held = list(waiting(machine, archive := session.repositories.archive(), present))
        days = session.repositories.ages([one.offer.url for one in held]) if ask_repositories else {}
        found += updates.held_back(held, days, settings, stack.driver if stack else None)
        found += updates.retired(archive, present)
    if busy := turns.taken(machine.activity):
        found.append(Finding("run-in-progress", "info", str(busy), "Some findings may pass by themselves."))
    if changes:
        found.append(Finding("drift", "warning", f"A deploy would {'; '.join(dict.fromkeys(changes))}.", DEPLOY))
    if any(one.code == "deploy-blocked" for one in found) or any(one.startswith("stop: ") for one in changes):
        found = without_deploy(found, "A deploy mends this once what stops it is out of the way.")
    elif not (changes or pending):
        found = without_deploy(found, "A deploy would change nothing here, so this takes a person.")
    if stack and (outcome := verdict(machine)).status == "not verified":
        found.append(Finding("not-verified", "info", f"It is {outcome}.", "A deploy runs the benchmark once it can."))
    waits = [f"{one.part} {one.version}" for one in held]
    return Examination(worst_first(found), machine, stack, session.connection.groups, waits)


def described(found: Preview) -> list[str]:
    stop = [f"stop: {str(found.error).rstrip('.')}"] if found.error else []
    return [*(change.description for change in found.changes), *stop]


def compare(fleet: dict[str, Examination]) -> dict[str, Examination]:
    """Add what shows only across hosts."""
    machines = {name: one.machine for name, one in fleet.items() if one.machine}
    for name, found in across(machines, {name: one.groups for name, one in fleet.items()}).items():
        fleet[name].findings = worst_first([*fleet[name].findings, *found])
    return fleet

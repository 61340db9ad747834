"""Examine a host without changing it: the checks, and what a deploy would do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from dlbox import paths, steps
from dlbox.checks import DEPLOY, Finding, environments, live, security_fixes
from dlbox.checks import updates as update_checks
from dlbox.checks.advice import checked
from dlbox.checks.diagnosis import Examination, across, diagnose, unseen_finding, worst_first
from dlbox.checks.verdict import verdict
from dlbox.engine import other_runs
from dlbox.engine.compare import Preview, preview
from dlbox.errors import HostError, Unreachable
from dlbox.plan.driver_packages import installed, on_hold
from dlbox.plan.stack import Conflict, Stack
from dlbox.plan.systems import refuse_jetson
from dlbox.plan.updates import Update, waiting
from dlbox.plan.updates import held as held_updates
from dlbox.records.machine import Machine
from dlbox.records.reads import Reads
from dlbox.report.commands import Commands
from dlbox.session import Operation, Session
from dlbox.settings import SettingsError
from dlbox.text import several
from dlbox.unknown import Unknown, attempt, if_known

# These are about what a deploy needs, and harm nobody who uses the host.
_ONLY_STOP_A_DEPLOY = ("deploy-blocked", "disk-space", "driver-held", "gpu-busy", "repo-disabled", "repo-key")
_OF_DLBOXS_OWN_FILES = ("driver-unpinned", "nouveau-not-blocked")
_CHANGES_IN_A_SENTENCE = 3


def unreachable(cause: str) -> Examination:
    return Examination([Finding("unreachable", "error", cause, "Check that ssh reaches it.")])


@dataclass(frozen=True)
class Pending:
    """What a deploy would do, and the reasons for which it would stop, in words."""

    changes: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    waits: list[str] = field(default_factory=list)


def examine(
    session: Session,
    *,
    ask_repositories: bool = False,
    playbook: Callable[[Session], Pending] | None = None,
    also: Reads = Reads(),
) -> Examination:
    """Every finding about one host. `playbook` tells what a deploy would do, if that deploy is not dl_box."""
    try:
        wanted = steps.wanted(session.settings)
    except SettingsError as error:
        return Examination([Finding("bad-setting", "error", str(error), "Correct the inventory.")])
    session.begin(Operation(is_offline=not ask_repositories))
    session.reader.include(steps.reads(wanted) | also)
    machine = session.reader.machine_as_far_as_allowed()
    if session.reader.no_root or not session.settings.manage:
        return _from_outside(session, machine)
    stack, blocked, is_only_a_conflict = None, [], True
    try:
        stack = session.reader.stack()
        if stack and ask_repositories:
            session.reader.repositories.offers(machine)
    except (Conflict, HostError) as error:
        # That no stack fits troubles only a deploy. An apt that cannot work troubles everyone.
        is_only_a_conflict = isinstance(error, Conflict | Unreachable)
        blocked = [Finding("deploy-blocked", "error", str(error), "A deploy stops here until that is mended.")]
    # Asking apt takes seconds, and is worth it only where apt may refuse.
    with_apt = ask_repositories and bool(if_known(lambda: machine.unmet))
    foreseen = Preview() if playbook or blocked else preview(session, wanted, with_apt=with_apt)
    pending = playbook(session) if playbook else _pending(foreseen)
    found = [*blocked, *foreseen.findings, *diagnose(machine, session.settings, stack)]
    found += session.reader.repositories.findings
    found += environments.judge(session.reader.dead_environments) if ask_repositories and stack else ()
    updates = attempt(lambda: _held_updates(session, stack, ask_repositories))
    if isinstance(updates, Unknown):
        found.append(unseen_finding(machine, updates))
        updates = [], []
    else:  # `_held_updates` has judged the security fixes too, with the dates that the mirror gives
        found = [one for one in found if one.code != "security-fix-held"]
    found += [*updates[1], *_of_the_run(machine, stack, pending)]
    instead = None
    if blocked or pending.stops:
        instead = "A deploy mends this once what stops it is out of the way."
    elif not (pending.changes or pending.waits or playbook):
        instead = "A deploy would change nothing here, so this takes a person."
    if if_known(lambda: bool(machine.cards) and not machine.has_met_dlbox):
        found = _before_adoption(machine, found, is_only_a_conflict)
    waits = [f"{one.part} {one.version}" for one in updates[0]]
    return Examination(worst_first(checked(found, machine, instead)), machine, stack, session.connection.groups, waits)


def _from_outside(session: Session, machine: Machine) -> Examination:
    """Examine a host that is only watched, or gives dlbox no root. No deploy is planned, and apt is not asked."""
    is_watched, no_root = not session.settings.manage, session.reader.no_root
    passed_over = (*_ONLY_STOP_A_DEPLOY, *(_OF_DLBOXS_OWN_FILES if is_watched else ()))
    found = [one for one in diagnose(machine, session.settings, None) if one.code not in passed_over]
    if machine_os := if_known(lambda: machine.os):
        try:
            refuse_jetson(machine_os)
        except Conflict as conflict:
            found.append(Finding("deploy-blocked", "info", str(conflict), "Its GPU is not read."))
    if no_root:
        hidden = [one.what for one in machine.unseen]
        found = [one for one in found if one.code != "unseen"]
        message = f"It answers, but gives dlbox no root. {no_root}"
        message += f" So it could not see {several(hidden)}." if hidden else ""
        fix = "Log in as root, or as a user who may use sudo."
        found.append(Finding("no-root", "warning" if is_watched else "error", message, fix))
    if is_watched:
        found.append(
            Finding("watched", "info", "dlbox_manage is False, so dlbox only reads it.", "Remove that to adopt it.")
        )
    instead = (
        "dlbox only watches this host, so this takes a person."
        if is_watched
        else "A deploy mends this once it has root."
    )
    return Examination(worst_first(checked(found, machine, instead)), machine, None, session.connection.groups)


def _before_adoption(machine: Machine, found: list[Finding], is_only_a_conflict: bool) -> list[Finding]:
    """
    Soften the findings of a host that dlbox has never changed. A deploy's work is no fault of it, and nor is a deploy's
    refusal if the host works.
    """
    works = if_known(lambda: live.should_work(machine))
    harmless = {"drift", *(_ONLY_STOP_A_DEPLOY if works and is_only_a_conflict else ())}
    fix = "Run `dlbox deploy` to adopt it, or set dlbox_manage = False to only watch it."
    return [
        Finding("not-managed", "info", "dlbox does not manage it yet.", fix),
        *(replace(one, severity="info") if one.code in harmless else one for one in found),
    ]


def _pending(found: Preview) -> Pending:
    stops = [str(found.error)] if found.error else []
    return Pending([change.description for change in found.changes], stops, [one.text for one in found.waiting])


def _held_updates(session: Session, stack: Stack | None, with_ages: bool) -> tuple[list[Update], list[Finding]]:
    """The kernel and driver updates that dlbox's pins hold back, and the findings about them."""
    machine, repositories = session.machine, session.reader.repositories
    if not (paths.DRIVER_PIN in machine.files and (present := installed(machine)) and present.managed):
        return [], []
    held = held_updates(machine, archive := repositories.archive(), present)
    days = repositories.ages([one.offer.url for one in held]) if with_ages else {}
    planned = stack.driver if stack else None
    days = {} if isinstance(days, Unknown) else days
    findings = update_checks.held_back(held, days, session.settings, planned, is_on_hold=bool(on_hold(machine)))
    return held, [
        *findings,
        *security_fixes.judge(machine, list(waiting(machine, archive, present)), days),
        *update_checks.retired(archive, present),
    ]


def _of_the_run(machine: Machine, stack: Stack | None, pending: Pending) -> Iterator[Finding]:
    if busy := if_known(lambda: other_runs.taken(machine.activity)):
        yield Finding("run-in-progress", "info", str(busy), "Some findings may pass by themselves.")
    if pending.changes or pending.stops or pending.waits:
        yield _drift(pending)
    if stack and stack.toolkits and (outcome := verdict(machine)).status == "not verified":
        yield Finding("not-verified", "info", f"It is {outcome}.", "A deploy runs the benchmark once it can.")


def _drift(pending: Pending) -> Finding:
    """The finding of drift. What would stop a deploy comes first, since it matters more than the changes."""
    endings = [*(f"stop: {stop}" for stop in pending.stops), *(f"wait: {reason}" for reason in pending.waits)]
    sentences = [f"A deploy would {ending.rstrip('.')}." for ending in dict.fromkeys(endings)]
    changes, subject = tuple(dict.fromkeys(pending.changes)), "Otherwise it" if pending.stops else "A deploy"
    is_long = len(changes) > _CHANGES_IN_A_SENTENCE
    if is_long:
        sentences.append(f"{subject} would make {len(changes)} changes:")
    elif changes:
        sentences.append(f"{subject} would {'; '.join(changes)}.")
    return Finding("drift", "warning", " ".join(sentences), DEPLOY, changes if is_long else ())


def compare(fleet: dict[str, Examination], commands: Commands) -> dict[str, Examination]:
    """Add what shows only across hosts, and make each fix a command for its host."""
    machines = {name: one.machine for name, one in fleet.items() if one.machine}
    for name, found in across(
        machines, {name: one.groups for name, one in fleet.items() if one.has_whole_stack}
    ).items():
        fleet[name].findings = worst_first([*fleet[name].findings, *found])
    for name, host in fleet.items():
        host.findings = [commands.completed_finding(one, name) for one in host.findings]
    return fleet

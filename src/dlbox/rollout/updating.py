"""One host's part in a round of updates: whether it needs one and can take it now, and taking it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from dlbox import steps
from dlbox.checks import live
from dlbox.checks.in_use import Free, InUse, Whole, who_uses
from dlbox.checks.verdict import fresh_verdict, made_by, obstacle, verdict
from dlbox.engine import apply, compare
from dlbox.engine.compare import Preview
from dlbox.errors import Deferred
from dlbox.records.machine import Machine
from dlbox.remote.shell import RUN_ID
from dlbox.report import preview as display
from dlbox.session import Operation, Session
from dlbox.session.outcome import STOPS, Stop
from dlbox.steps import benchmark, notice
from dlbox.steps.context import PutOff, refuse_on
from dlbox.unknown import Unknown

State = Literal["done", "ready", "waiting", "failed"]


@dataclass(frozen=True)
class UpdateStatus:
    state: State
    words: str = ""
    # Hosts of one kind have the same OS, cards and kind of driver.
    kind: str = ""
    is_busy: bool = False
    # Whether the update includes a reboot, for which more must have ended than the GPUs' jobs.
    reboots: bool = False
    # Whether it has had a benchmark that failed, and whether this round has changed it.
    has_failed: bool = False
    changed: bool = False
    # Whether it waits only because it may not be rebooted.
    needs_consent: bool = False
    preview: list[str] = field(default_factory=list)


def survey(session: Session) -> UpdateStatus:
    """Work out whether this host needs the update and can take it now, without changing it."""
    session.start_afresh()
    found = compare.preview(session, steps.wanted(session.settings))
    machine, lines = session.machine, list(display.lines(found.changes, "would", diff=False))
    lines += [f"would wait: {one.text}" for one in found.waiting if lines]
    reboots, has_failed = _reboots(session, found), verdict(machine).status == "failed"
    is_busy = not isinstance(who_uses(Whole.CARDS, machine.usage), Free)
    status = UpdateStatus("ready", "", _kind(session), is_busy, reboots, has_failed, preview=lines)
    if found.error and not isinstance(found.error, Deferred):
        return replace(status, state="failed", words=str(Stop.of(found.error, has_changed=False)))
    if people := _people_in_the_way(session, found):
        return replace(status, state="waiting", words=f"for {people}", is_busy=True)
    if found.error:
        return replace(status, state="waiting", words=f"for this: {found.error}", is_busy=True)
    if has_failed or found.changes:
        return status
    if found.waiting:
        return _put_off(status, found.waiting)
    return _with_nothing_left_to_change(machine, status)


def _put_off(status: UpdateStatus, work: Sequence[PutOff]) -> UpdateStatus:
    words = f"for this: {' '.join(one.text for one in work)}"
    return replace(status, state="waiting", words=words, needs_consent=any(one.needs_consent for one in work))


def _kind(session: Session) -> str:
    machine, stack = session.machine, session.reader.stack()
    cards = " and ".join(sorted({gpu.name for gpu in machine.cards})) or "no GPU"
    driver = f", driver {stack.driver.branch} from {stack.driver.source}" if stack else ""
    return f"{machine.os.name}, {cards}{driver}"


def _reboots(session: Session, found: Preview) -> bool:
    machine, stack = session.machine, compare.context(session).stack
    moves_driver = any(step.needs_reboot for step in found.steps) or bool(stack and stack.awaited)
    return session.settings.reboot and bool(moves_driver or _awaits_reboot(machine) or machine.driver.newer_kernel)


def _people_in_the_way(session: Session, found: Preview) -> str:
    """Whom the update waits for. A driver is no use before its reboot, so whoever puts that off puts off all of it."""
    if _reboots(session, found):
        return _users(session, Whole.HOST)
    return _users(session, Whole.CARDS) if found.error else ""


def _users(session: Session, subject: Whole) -> str:
    """Who is using the cards or the host, or what keeps that from being known. It is "" only if nobody is."""
    usage = compare.context(session).lookups.usage_for_reboot() if subject is Whole.HOST else session.machine.usage
    use = who_uses(subject, usage)
    if isinstance(use, Unknown):
        return f"whoever may be using it, since {use}"
    return str(use) if isinstance(use, InUse) else ""


def _awaits_reboot(machine: Machine) -> bool:
    return bool(machine.cards and machine.driver.library) and not live.should_work(machine)


def _with_nothing_left_to_change(machine: Machine, status: UpdateStatus) -> UpdateStatus:
    if _awaits_reboot(machine):
        return replace(status, state="waiting", words="for a reboot, until which CUDA does not start")
    words = str(verdict(machine)) if machine.cards else ""
    if machine.driver.newer_kernel or machine.driver.reboot_required:
        words = f"{words}; a reboot is due".lstrip("; ")
    return replace(status, state="done", words=words)


def take(session: Session, status: UpdateStatus, *, is_canary: bool) -> UpdateStatus:
    """Update one host. A canary is measured even if its stack has not changed, and must pass."""
    session.start_afresh(acts=True)
    session.begin_new_outcome()
    try:
        after = _update(session, status, is_canary)
    except Deferred as error:
        after = replace(status, state="waiting", words=f"for {error}", is_busy=not error.needs_consent)
        after = replace(after, needs_consent=error.needs_consent)
    except STOPS as error:
        stop = Stop.of(error, has_changed=_has_changed(session))
        after = replace(status, state="failed", words=str(stop), is_busy=False)
    finally:
        session.begin(Operation())
    return replace(after, changed=status.changed or _has_changed(session))


def _has_changed(session: Session) -> bool:
    return not all(step.only_observes for step in session.outcome.changed)


def _update(session: Session, status: UpdateStatus, is_canary: bool) -> UpdateStatus:
    chosen = steps.wanted(session.settings)
    preview = apply.prepare(session, chosen)
    if not (people := _people_in_the_way(session, preview)):
        apply.apply_changes(session, chosen, preview)
        people = _people_in_the_way(session, Preview())
    if people:
        return replace(status, state="waiting", words=f"for {people}", is_busy=True, reboots=True)
    if session.outcome.put_off:
        return _put_off(status, session.outcome.put_off)
    machine = session.machine
    if is_canary and not obstacle(machine):
        if kernel := machine.driver.newer_kernel:
            return replace(status, state="waiting", words=f"for a reboot, to be tested on kernel {kernel.release}")
        _prove(session)
    return _with_nothing_left_to_change(session.machine, status)


def _prove(session: Session) -> None:
    if not made_by(session.machine, RUN_ID):
        apply.converge(session, [benchmark.measurement(0, ())])
    outcome = fresh_verdict(session.machine, session.settings, RUN_ID)
    refuse_on(outcome.findings)
    if outcome.status != "verified":
        raise Deferred(f"its benchmark, since {outcome.reason}")


def show_notice(session: Session, shown: bool) -> None:
    session.start_afresh(acts=True)
    apply.converge(session, [notice.step(shown)])


def is_idle(session: Session, status: UpdateStatus) -> bool:
    session.start_afresh()
    return not _users(session, Whole.HOST if status.reboots else Whole.CARDS)

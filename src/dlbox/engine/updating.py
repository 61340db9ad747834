"""One host's part in a round of updates: whether it needs one and can take it now, and taking it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from dlbox import steps
from dlbox.checks import live
from dlbox.checks.verdict import obstacle, verdict
from dlbox.engine import apply, compare, display
from dlbox.engine.compare import Preview
from dlbox.engine.session import STOPS, Session, failure_of
from dlbox.errors import Deferred
from dlbox.machine import Machine, name_jobs
from dlbox.remote.probe import Probe
from dlbox.steps import benchmark, notice
from dlbox.steps.context import refuse_on

State = Literal["done", "ready", "waiting", "failed"]
# Changes that leave the host as it was.
_CHECKS = ("benchmark", "notice")


@dataclass(frozen=True)
class Standing:
    state: State
    words: str = ""
    # Hosts of one kind have the same OS, cards and kind of driver.
    kind: str = ""
    is_busy: bool = False
    # Whether it has had a benchmark that failed, and whether this round has changed it.
    has_failed: bool = False
    changed: bool = False
    preview: list[str] = field(default_factory=list)


def survey(session: Session) -> Standing:
    """It changes nothing."""
    session.start_afresh()
    session.acts = False
    session.also_read(["workload"])
    found = compare.preview(session, steps.wanted(session.settings))
    machine, lines = session.machine, list(display.lines(found.changes, "would", diff=False))
    standing = Standing(
        "ready", "", _kind(session), bool(machine.jobs), verdict(machine).status == "failed", preview=lines
    )
    if found.error and not isinstance(found.error, Deferred):
        return replace(standing, state="failed", words=failure_of(found.error, changed=False))
    if people := _people(session, found):
        return replace(standing, state="waiting", words=f"for {people}", is_busy=True)
    if found.error:
        return replace(standing, state="waiting", words=f"for this: {found.error}", is_busy=True)
    if any(change.step not in _CHECKS for change in found.changes):
        return standing
    return _settled(machine, standing)


def _kind(session: Session) -> str:
    machine, stack = session.machine, session.stack()
    cards = " and ".join(sorted({gpu.name for gpu in machine.cards})) or "no GPU"
    driver = f", driver {stack.driver.branch} from {stack.driver.source}" if stack else ""
    return f"{machine.os.name}, {cards}{driver}"


def _people(session: Session, found: Preview) -> str:
    """A new driver is no use before its reboot, so whoever would put that off puts off the whole update."""
    machine, settings = session.machine, session.settings
    moves_driver = any(change.step == "driver" for change in found.changes)
    if settings.reboot and (moves_driver or _awaits_reboot(machine) or machine.driver.newer_kernel):
        busy = name_jobs(machine.holders) or session.shell.answer(Probe("busy", (), extra_seconds=30))
        return ", ".join(busy.splitlines()[:5])
    return name_jobs(machine.jobs) if found.error else ""


def _awaits_reboot(machine: Machine) -> bool:
    return bool(machine.cards and machine.driver.library) and not live.should_work(machine)


def _settled(machine: Machine, standing: Standing) -> Standing:
    if _awaits_reboot(machine):
        return replace(standing, state="waiting", words="for a reboot, until which CUDA does not start")
    words = str(verdict(machine)) if machine.cards else ""
    if machine.driver.newer_kernel or machine.driver.reboot_required:
        words = f"{words}; a reboot is due".lstrip("; ")
    return replace(standing, state="done", words=words)


def take(session: Session, standing: Standing, *, is_canary: bool) -> Standing:
    """A canary is measured even if its stack has not changed, and must pass."""
    session.start_afresh()
    chosen = steps.wanted(session.settings)
    try:
        preview = apply.prepare(session, chosen)
        if people := _people(session, preview):
            raise Deferred(people)
        apply.carry_out(session, chosen, preview)
        if is_canary and not obstacle(session.machine):
            _prove(session)
    except Deferred as error:
        return replace(standing, state="waiting", words=f"for {error}", is_busy=True, changed=session.progress.changed)
    except STOPS as error:
        changed = any(did for title, did in session.progress.steps.items() if title not in _CHECKS)
        return replace(standing, state="failed", words=failure_of(error, changed), changed=changed)
    finally:
        session.ahead = []
    return _settled(session.machine, replace(standing, changed=session.progress.changed))


def _prove(session: Session) -> None:
    if not session.progress.steps.get("benchmark"):
        apply.converge(session, [benchmark.measurement(0, ())])
    outcome = verdict(session.machine, newest_only=True)
    refuse_on(outcome.findings)
    if outcome.status != "verified":
        raise Deferred(f"its benchmark, since {outcome.reason}")


def show_notice(session: Session, shown: bool) -> None:
    session.start_afresh()
    apply.converge(session, [notice.step(shown)])


def is_idle(session: Session) -> bool:
    session.start_afresh()
    return not session.machine.jobs

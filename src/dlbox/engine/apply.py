"""Make a host match what the steps declare: send the changes, read again and compare again, until nothing differs."""

from collections.abc import Callable, Collection, Sequence
from itertools import takewhile

from dlbox import steps as all_steps
from dlbox.checks import driver, kernel_trial, live
from dlbox.checks.swap import cuda_works
from dlbox.engine import compare, guards, other_runs, warning
from dlbox.engine.applier import Applier, MadeSwap
from dlbox.engine.compare import Preview
from dlbox.errors import ChangedSinceRead, Deferred, HostError
from dlbox.report.preview import minutes
from dlbox.resources import Action, Change, Later, Packages, Tree
from dlbox.resources.base import batches
from dlbox.session import Operation, Session
from dlbox.session.outcome import STOPS
from dlbox.steps import take_back
from dlbox.steps.context import PutOff, Step
from dlbox.steps.overall import require_health

# How many times a step's changes may be made and compared again before it counts as stuck.
_PASSES = 4


def prepare(session: Session, steps: Sequence[Step], show: Callable[[Preview], None] = lambda _: None) -> Preview:
    """
    Wait until nobody else is changing the host, preview the steps, and claim the host if there is anything to do.
    Nothing is changed yet. It raises the preview's error, if there is one.
    """
    if not session.reader.may_remember:
        session.start_afresh(acts=True)
    session.begin(Operation(ahead=list(steps)))
    while True:
        session.reader.include(all_steps.reads(steps))
        if other_runs.wait_for_other_runs(session):
            session.start_afresh(acts=True)
        preview = compare.preview(session, steps)
        if error := preview.error:
            show(preview)
            raise error
        if not preview.changes or other_runs.claim(session):
            show(preview)
            return preview
        session.start_afresh(acts=True)


def apply_changes(session: Session, steps: Sequence[Step], preview: Preview) -> None:
    """Go through the steps, and make the changes of each. `preview` is what `prepare` has given."""
    applier, outcome = Applier(session), session.outcome
    names = list(dict.fromkeys(change.step for change in preview.changes))
    ahead = list(names)
    outcome.findings += preview.findings
    if expected := minutes(preview.changes):
        session.connection.log(f"This takes roughly {expected} minutes on a fast network, apart from any build.")
    try:
        for position, step in enumerate(steps):
            if len(names) > 1 and ahead[:1] == [step.name]:
                session.connection.log(f"step {names.index(ahead.pop(0)) + 1} of {len(names)}: {step.title}")
            session.begin(Operation(ahead=list(steps[position:])))
            outcome.begin(step)
            with applier.cleaning_up():
                _finish_step(session, step, applier, preview)
        if any(step.needs_cards for step in steps) and not session.reader.stack():
            require_health(compare.context(session))
        outcome.finish()
    except STOPS as error:
        if applier.swap and not outcome.last_act:
            _take_back(session, applier, error)
        raise
    finally:
        session.begin(Operation())


def _finish_step(session: Session, step: Step, applier: Applier, preview: Preview) -> None:
    """Make a step's changes, report its judgement and what it has put off, and end a swap or an undo."""
    put_off = preview.put_off.get(step, [])
    # An earlier change may have given a step something to do that its preview did not have.
    if applier.has_changed or any(change.step == step.name for change in preview.changes):
        put_off = _converge_step(session, step, applier)
    for remark in (*put_off, *step.judge(compare.context(session, step))):
        if isinstance(remark, PutOff):
            _put_off(session, remark)
        else:
            session.say(remark.text, "error" if remark.fails_run else "info")
            session.outcome.needs_attention |= remark.fails_run
    if step.finishes_swap and applier.swap:
        _require_cuda(session, applier.swap, put_off)
        applier.swap = None
        session.outcome.is_swapping = session.outcome.has_warned = False
    if step.undoes and not put_off:
        applier.close_undos()


def _put_off(session: Session, work: PutOff) -> None:
    if work.stops:
        raise Deferred(work.text, needs_consent=work.needs_consent)
    if work not in session.outcome.put_off:
        session.outcome.put_off.append(work)
    session.warn(work.text)


def _works(session: Session, swap: MadeSwap) -> bool:
    """Whether CUDA works at least as well as it did before the swap."""
    return cuda_works(session.machine) if swap.had_passed_trial else live.should_work(session.machine)


def _require_cuda(session: Session, swap: MadeSwap, put_off: Sequence[PutOff]) -> None:
    """Stop the host unless the driver that has been swapped in works."""
    if _works(session, swap):
        return
    if put_off:
        raise Deferred(put_off[0].text)
    machine = session.machine
    checks = (kernel_trial.judge, live.judge, driver.cannot_load, driver.mismatch)
    causes = [one.message for check in checks for one in check(machine)]
    raise HostError(f"Driver {machine.driver.library} does not work. {' '.join(causes) or 'Its module is not loaded.'}")


def _take_back(session: Session, applier: Applier, cause: Exception) -> None:
    """Return to the driver that worked, if the host has stopped while CUDA is dead, and say so in `cause`."""
    swap, applier.swap = applier.swap, None
    assert swap
    try:
        if _works(session, swap):
            return
        _converge_step(session, take_back.step(swap.key), applier)
        if not live.should_work(session.machine):
            raise HostError("It needs a reboot.")
    except STOPS as error:
        raise HostError(f"{cause} The old driver could not be brought back: {error}") from None
    cause.args = (f"{cause} Driver {session.machine.driver.loaded} is back in its place.",)


def converge(session: Session, steps: Sequence[Step]) -> None:
    apply_changes(session, steps, prepare(session, steps))


def _converge_step(session: Session, step: Step, applier: Applier) -> list[PutOff]:
    """
    Make one step's changes, in as many passes as it takes for those that depend on others to be known. It gives the
    work that the step has put off.
    """
    made: set[str] = set()
    for passes_made in range(_PASSES + 1):
        changes, put_off = _still_to_make(session, step, made)
        if warning.give(session, changes):
            changes, put_off = _still_to_make(session, step, made)
        if not changes:
            break
        ready = list(takewhile(lambda change: change.known, changes))
        if not ready or passes_made == _PASSES or any(_is_costly_repeat(change, made) for change in ready):
            raise _stuck(changes[0])
        try:
            for batch in batches(ready):
                applier.apply(batch, step)
                made |= {change.resource.identity for change in batch}
        except ChangedSinceRead:
            if passes_made == _PASSES - 1:
                raise
        if all(_is_done(change, made) for change in changes):
            break
        other_runs.wait_for_other_runs(session)
    return put_off


def _still_to_make(session: Session, step: Step, made: Collection[str]) -> tuple[list[Change], list[PutOff]]:
    found = Preview()
    compare.compare(session, step, (), found)
    changes = [change for change in found.changes if not _is_done(change, made)]
    found.obstacles += guards.for_jobs(session.machine, changes)
    if not step.restores:
        found.obstacles += guards.for_holds(session.machine, changes)
    if error := found.error:
        raise error
    return changes, found.waiting


def _is_done(change: Change, made: Collection[str]) -> bool:
    """Whether a change has been made that the host cannot show, such as an action that leaves no trace."""
    resource = change.resource
    if isinstance(resource, Action):
        return resource.once and resource.identity in made
    return isinstance(resource, Packages) and not resource.due and resource.identity in made


def _is_costly_repeat(change: Change, made: Collection[str]) -> bool:
    """Whether an install is asked for again after it was made. A second try would be slow, and do no better."""
    return isinstance(change.resource, Packages | Tree) and change.resource.identity in made


def _stuck(change: Change) -> HostError:
    if isinstance(change.resource, Later):
        return HostError(change.resource.problem or f"Could not {change.description}: what it needs did not appear.")
    return HostError(
        f"dlbox has tried to {change.description}, with no error, but the host still differs. "
        "Its files may be damaged, or something else may be changing them. See `dlbox doctor`."
    )

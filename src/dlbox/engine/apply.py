"""Make a host match what the steps declare: send the changes, read again and compare again, until nothing differs."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from dlbox.engine import compare, display, guards, turns
from dlbox.engine.compare import Preview
from dlbox.engine.making import Maker
from dlbox.engine.session import Session
from dlbox.errors import HostError
from dlbox.resources import Action, Change, Later, Packages, Tree
from dlbox.steps.context import Step
from dlbox.steps.overall import require_health

_PASSES = 3


def prepare(session: Session, steps: Sequence[Step], show: Callable[[Preview], None] = lambda _: None) -> Preview:
    """The preview of a settled host, which this run then owns if there is anything to do. Nothing is changed yet."""
    session.acts, session.ahead = True, [step.name for step in steps]
    session.also_read(name for step in steps for name in step.reads)
    while True:
        if turns.settle(session):
            session.start_afresh()
        preview = compare.preview(session, steps)
        if error := preview.error:
            show(preview)
            raise error
        if not preview.changes or turns.claim(session):
            show(preview)
            return preview
        session.start_afresh()


def carry_out(session: Session, steps: Sequence[Step], preview: Preview) -> None:
    maker, progress, listed = Maker(session), session.progress, {change.step for change in preview.changes}
    numbers = {name: number for number, name in enumerate(dict.fromkeys(one.step for one in preview.changes), 1)}
    progress.findings += preview.findings
    if minutes := display.minutes(preview.changes):
        session.connection.log(f"This takes roughly {minutes} minutes on a fast network, apart from any build.")
    for position, step in enumerate(steps):
        if len(listed) > 1 and step.name in numbers:
            session.connection.log(f"step {numbers.pop(step.name)} of {len(listed)}: {step.title}")
        session.ahead, progress.stopped_at = [one.name for one in steps[position:]], step.title
        progress.steps.setdefault(step.title, False)
        if step.name in listed or maker.has_changed:
            with maker.tidying():
                _converge(session, step, maker)
        for note in step.judge(compare.context(session)):
            session.say(note.text)
    if any(step.needs_cards for step in steps) and not session.stack():
        require_health(compare.context(session))
    progress.stopped_at = None


def converge(session: Session, steps: Sequence[Step]) -> None:
    carry_out(session, steps, prepare(session, steps))


def _converge(session: Session, step: Step, maker: Maker) -> None:
    made: list[Change] = []
    for passes_made in range(_PASSES + 1):
        found = Preview()
        compare.compare(session, step, (), found)
        changes = [change for change in found.changes if not _is_done(change, made)]
        found.obstacles += guards.for_jobs(session.machine, changes)
        if error := found.error:
            raise error
        if not changes:
            return
        ready = list(takewhile(lambda change: change.known, changes))
        if not ready or passes_made == _PASSES or any(_is_costly_repeat(change, made) for change in ready):
            raise _stuck(changes[0])
        turns.claim(session)
        for batch in display.batches(ready):
            maker.make(batch, step.title)
        made += ready
        if ready == changes and all(_is_done(change, made) for change in ready):
            return
        turns.settle(session)


def _is_done(change: Change, made: Sequence[Change]) -> bool:
    """Of what the host cannot show: an action that leaves no trace, or a transaction that apt has carried out."""
    resource = change.resource
    taken_on_trust = (
        resource.once if isinstance(resource, Action) else isinstance(resource, Packages) and not resource.due
    )
    return taken_on_trust and any(one.description == change.description for one in made)


def _is_costly_repeat(change: Change, made: Sequence[Change]) -> bool:
    return isinstance(change.resource, Packages | Tree) and any(one.description == change.description for one in made)


def _stuck(change: Change) -> HostError:
    if isinstance(change.resource, Later):
        return HostError(change.resource.problem or f"Could not {change.description}: what it needs did not appear.")
    return HostError(
        f"dlbox has tried to {change.description}, with no error, but the host still differs. "
        "Its files may be damaged, or something else may be changing them. See `dlbox doctor`."
    )

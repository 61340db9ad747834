"""One step, as dlbox's own commands preview it and make it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from dlbox.engine import apply, compare
from dlbox.engine.compare import Preview
from dlbox.remote.shell import RUN_ID
from dlbox.report import preview as display
from dlbox.report.commands import Commands
from dlbox.resources.base import batches
from dlbox.session import Session
from dlbox.session.outcome import STOPS, Ending, Stop
from dlbox.steps.context import Step


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    # The preview, as text.
    lines: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stop: Stop | None = None
    changed: bool = False

    @property
    def outcome(self) -> str:
        return self.error or (f"changed, in run {RUN_ID}" if self.changed else "not changed")

    @property
    def error(self) -> str | None:
        return str(self.stop) if self.stop else None

    @classmethod
    def unreachable(cls, cause: str) -> "Report":
        return cls(stop=Stop(Ending.REFUSED, cause))

    def to_json(self) -> dict[str, object]:
        run = RUN_ID if self.changed else None
        return {"changes": self.changes, "preview": self.lines, "notes": self.notes, "error": self.error, "run": run}


def _report(session: Session, preview: Preview, verb: str) -> Report:
    changes = [batch[0].description for batch in batches(preview.changes)]
    stop = Stop.of(preview.error, has_changed=False) if preview.error else None
    for work in () if stop or changes else preview.waiting:
        stop = Stop(Ending.DEFERRED, work.text, work.needs_consent)
    return Report(
        changes, list(display.lines(preview.changes, verb, session.detail)), list(session.outcome.notes), stop
    )


def look(session: Session, step: Step) -> Report:
    return _report(session, compare.preview(session, [step]), "would")


def make(session: Session, step: Step, agreed: Report | None, say: Callable[[str], None]) -> Report:
    """Make a step's changes. If a preview was agreed to, only the very changes that it listed are made."""
    report = Report()

    def show(preview: Preview) -> None:
        nonlocal report
        report = _report(session, preview, "will")
        for line in () if agreed else report.lines:
            say(line)

    session.connection.listen(say)
    try:
        preview = apply.prepare(session, [step], show)
        if agreed and (agreed.error or agreed.changes != report.changes):
            report.stop = agreed.stop or Stop(Ending.REFUSED, "The host has changed since the preview. Run again.")
        else:
            apply.apply_changes(session, [step], preview)
    except STOPS as error:
        report.stop = Stop.of(error, has_changed=bool(session.outcome.changed))
    report.notes = list(session.outcome.notes)
    report.changed = bool(session.outcome.changed)
    return report


def grouped(reports: Mapping[str, Report], commands: Commands) -> Iterator[str]:
    """Hosts with the same preview share one list."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, one in reports.items():
        lines = (*one.lines, *one.notes, *filter(None, [one.error]))
        groups.setdefault(lines or ("nothing to change",), []).append(name)
    for lines, names in groups.items():
        yield f"{', '.join(names)}:"
        yield from (f"  {commands.completed(line, *names)}" for line in lines)

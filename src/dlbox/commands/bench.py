"""Measure one host now, and judge the fleet's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from dlbox.checks.verdict import Verdict, against_twins, fresh_verdict, made_by, obstacle
from dlbox.engine import apply
from dlbox.plan.systems import refuse_derivative
from dlbox.records.machine import Machine
from dlbox.records.results import Result
from dlbox.remote.shell import RUN_ID
from dlbox.session import Session
from dlbox.steps.benchmark import measurement


@dataclass(frozen=True)
class Measured:
    verdict: Verdict
    machine: Machine | None = None
    # Whether its settings give it the toolkit that a benchmark takes.
    wants_cuda: bool = True

    @classmethod
    def unreachable(cls, cause: str) -> "Measured":
        return cls(Verdict("not verified", cause))

    @property
    def result(self) -> Result | None:
        """The result that this run has made."""
        return made_by(self.machine, RUN_ID) if self.machine else None

    @property
    def has_passed(self) -> bool:
        has_nothing_to_prove = bool(
            self.machine and not (self.machine.cards and self.wants_cuda) and self.verdict.status != "failed"
        )
        return self.verdict.status == "verified" or has_nothing_to_prove

    def to_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict.status,
            "reason": self.verdict.reason,
            "findings": [finding.to_json() for finding in self.verdict.findings],
            "result": self.result.stored if self.result else None,
        }


def measure(session: Session, soak: float, programs: Sequence[str], say: Callable[[str], None]) -> Measured:
    session.start_afresh(acts=True)
    if session.machine.cards:
        refuse_derivative(session.machine.os.derivative)
    if not obstacle(session.machine):
        say(f"{session.name}: measuring")
        apply.converge(session, [measurement(soak, programs)])
    return Measured(
        fresh_verdict(session.machine, session.settings, RUN_ID), session.machine, bool(session.settings.cuda)
    )


def compared(fleet: Mapping[str, Measured]) -> dict[str, Measured]:
    """Add to each host's findings those of its cards that lag behind the fleet's identical ones."""
    twins = against_twins({name: one.machine for name, one in fleet.items() if one.machine and one.result})
    return {
        name: replace(one, verdict=replace(one.verdict, findings=(*one.verdict.findings, *twins.get(name, ()))))
        for name, one in fleet.items()
    }

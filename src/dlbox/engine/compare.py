"""What a list of steps would change on a host. A preview, a check for drift and a run all start here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from dlbox.checks import Finding, blockers
from dlbox.engine import elections, guards
from dlbox.engine.lookups import HostLookups
from dlbox.engine.session import STOPS, Session
from dlbox.errors import Deferred, HostError
from dlbox.facts.simulation import outcomes, simulation_probe
from dlbox.machine import Outcome
from dlbox.resources import UNKNOWN, Change, File, Packages, Present
from dlbox.steps.context import Context, Note, Obstacle, Step, obstacles


@dataclass
class Preview:
    changes: list[Change] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def error(self) -> HostError | None:
        kind = Deferred if all(one.passing for one in self.obstacles) else HostError
        return kind(" ".join(dict.fromkeys(one.text for one in self.obstacles))) if self.obstacles else None


def context(session: Session, coming: Sequence[Change] = ()) -> Context:
    lookups = HostLookups(session, elections.elect)
    return Context(session.machine, session.settings, lookups, tuple(coming), session.after_others)


def compare(session: Session, step: Step, coming: Sequence[Change], found: Preview) -> None:
    """Add one step's changes to `found`. Those before an error stay there."""
    planned = list(coming)
    for declared in step.declare(context(session, coming)):
        if isinstance(declared, Note):
            session.say(declared.text, "warning" if declared.warning else "info")
        elif isinstance(declared, Finding):
            found.findings.append(declared)
        elif isinstance(declared, Obstacle):
            found.obstacles.append(declared)
        elif states := declared.compare(Present(session.machine, planned)):
            planned.append(change := Change(step.name, declared, *states))
            found.changes.append(change)


def preview(session: Session, steps: Sequence[Step], *, with_apt: bool = True) -> Preview:
    """On top of the changes that are still to come. Without `with_apt`, only an upgrade is simulated."""
    session.also_read(name for step in steps for name in step.reads)
    session.undoing = None
    found = _simulated(session, steps, with_apt)
    found.obstacles += guards.for_jobs(session.machine, found.changes)
    if found.changes and with_apt:
        found.obstacles += guards.for_disks(session, found.changes)
    return found


def _simulated(session: Session, steps: Sequence[Step], with_apt: bool) -> Preview:
    found = _declared(session, steps, ())
    asked = [change.resource for change in found.changes if isinstance(change.resource, Packages)]
    if not (asked and (with_apt or any(one.verb != "install" for one in asked))):
        return found
    simulated = _simulate(session, found.changes)
    # Later steps must not hold anything back for a transaction that has turned out to be empty.
    if empty := [one for one, outcome in simulated if not (one.due or outcome.packages or outcome.refusal is not None)]:
        found = _declared(session, steps, empty)
    for position, change in enumerate(found.changes):
        for packages, outcome in simulated:
            if packages == change.resource:
                # One that installs nothing is there for its proof, which an earlier mend may make needless.
                is_moot = not outcome.packages and outcome.refusal is None and any(one.name == "mend" for one in asked)
                found.changes[position] = replace(change, after=UNKNOWN if is_moot else outcome)
                found.obstacles += [Obstacle(text) for text in [packages.objection(outcome)] if text]
    return found


def _declared(session: Session, steps: Sequence[Step], empty: Sequence[Packages]) -> Preview:
    machine, found = session.machine, Preview()
    try:
        for step in steps:
            compare(session, step, [*session.coming, *found.changes], found)
            found.changes = [change for change in found.changes if change.resource not in empty]
        if (parts := {part for step in steps for part in step.installs}) and (stack := session.stack()):
            found.obstacles += obstacles(blockers.disk_space(machine, stack, parts))
    except STOPS as error:
        found.obstacles.append(Obstacle(str(error), passing=isinstance(error, Deferred)))
    return found


def _simulate(session: Session, changes: Sequence[Change]) -> list[tuple[Packages, Outcome]]:
    """Each transaction on top of those before it, with the sources that the host is to have."""
    everything = [*session.coming, *changes]
    probe = simulation_probe(_requests(everything), None if session.offline else _apt_files(everything))
    asked = [change.resource for change in everything if isinstance(change.resource, Packages)]
    return list(zip(asked, outcomes(session.shell.read(probe), probe), strict=False))


def _requests(changes: Sequence[Change]) -> Iterator[tuple[str, str, str]]:
    for position, change in enumerate(changes):
        if isinstance(packages := change.resource, Packages):
            pins = {path: pin for path, pin in _apt_files(changes[:position]).items() if "/preferences.d/" in path}
            yield replace(packages, pins=pins | dict(packages.pins)).request


def is_for_apt(change: Change) -> bool:
    return isinstance(change.resource, File) and change.resource.path.startswith(("/etc/apt/", "/usr/share/keyrings/"))


def _apt_files(changes: Sequence[Change]) -> dict[str, bytes | None]:
    files = (change.resource for change in changes if is_for_apt(change))
    return {file.path: file.content for file in files if isinstance(file, File)}

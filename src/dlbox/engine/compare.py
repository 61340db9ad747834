"""What a list of steps would change on a host. A preview, a check for drift and a run all start here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from dlbox import steps as all_steps
from dlbox.build import elections
from dlbox.checks import Finding, blockers
from dlbox.engine import guards
from dlbox.errors import Deferred, HostError
from dlbox.facts.simulation import simulation
from dlbox.plan.systems import require_deployable
from dlbox.records.packages import Simulation
from dlbox.resources import UNKNOWN, Change, Download, File, Packages, Present, Purpose
from dlbox.session import Session
from dlbox.session.lookups import HostLookups
from dlbox.session.outcome import STOPS
from dlbox.steps.context import Context, Note, Obstacle, PutOff, Step, obstacles
from dlbox.unknown import Unknown, Unreadable


@dataclass
class Preview:
    changes: list[Change] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # By step, the work that is left for a later run.
    put_off: dict[Step, list[PutOff]] = field(default_factory=dict)
    # The steps that have changes.
    steps: list[Step] = field(default_factory=list)

    @property
    def waiting(self) -> list[PutOff]:
        return list(dict.fromkeys(one for own in self.put_off.values() for one in own))

    @property
    def error(self) -> HostError | None:
        if not self.obstacles:
            return None
        text = "\n    ".join(dict.fromkeys(one.text for one in self.obstacles))
        if all(one.passing for one in self.obstacles):
            return Deferred(text, needs_consent=all(one.needs_consent for one in self.obstacles))
        return HostError(text)


def context(session: Session, step: Step | None = None, coming: Sequence[Change] = ()) -> Context:
    """What a step is given. `coming` are the changes before it that have not been made yet."""
    lookups, extra_cuda = HostLookups(session, elections.elect), step.extra_cuda if step else None
    return Context(
        session.machine, session.settings, lookups, tuple(coming), session.operation.after_others, extra_cuda
    )


def compare(session: Session, step: Step, coming: Sequence[Change], found: Preview) -> None:
    """Add one step's changes to `found`. Those before an error stay there."""
    planned = list(coming)
    for declared in step.declare(context(session, step, coming)):
        if isinstance(declared, Note):
            session.say(declared.text, "warning" if declared.warning else "info")
        elif isinstance(declared, Finding):
            found.findings.append(declared)
        elif isinstance(declared, Obstacle):
            found.obstacles.append(declared)
        elif isinstance(declared, PutOff):
            found.put_off.setdefault(step, []).append(declared)
        elif states := declared.compare(Present(session.machine, planned)):
            planned.append(change := Change(step.name, declared, *states))
            found.changes.append(change)


def preview(session: Session, steps: Sequence[Step], *, with_apt: bool = True) -> Preview:
    """
    What the steps would change after the operation's coming changes. Without `with_apt`, the disks and downloads are
    not checked, and apt simulates only if there is an upgrade or a repair.
    """
    session.reader.include(all_steps.reads(steps))
    found = _declared(session, steps, ())
    asked = [change.resource for change in found.changes if isinstance(change.resource, Packages)]
    # An upgrade or a repair may be nothing at all, which only apt can tell.
    if asked and (with_apt or any(one.verb != "install" for one in asked)):
        found = _simulated(session, steps, found)
    found.obstacles += guards.for_jobs(session.machine, found.changes)
    found.obstacles += guards.for_holds(session.machine, found.changes)
    if found.changes and with_apt:
        found.obstacles += guards.for_disks(session.reader, found.changes)
        found.obstacles += _refused_downloads(session, found.changes)
    return found


def _refused_downloads(session: Session, changes: Sequence[Change]) -> Iterator[Obstacle]:
    """Object to a download for a later transaction that apt would refuse, since apt would download nothing for it."""
    for position, change in enumerate(changes):
        if isinstance(change.resource, Download) and (packages := change.resource.packages):
            simulated = _simulate(session, [*changes[:position], replace(change, resource=packages)])
            if isinstance(simulated, Unknown):
                yield Obstacle(str(Unreadable(simulated)))
            elif simulated:
                last, result = simulated[-1]
                if last == packages and result.refusal is not None:
                    yield Obstacle(str(packages.objection(result)))


def _declared(session: Session, steps: Sequence[Step], empty: Sequence[Packages]) -> Preview:
    """Compare each step in turn, as if the transactions in `empty` had not been declared."""
    machine, found = session.machine, Preview()
    try:
        if not all(step.runs_anywhere for step in steps):
            require_deployable(machine.os)
        for step in steps:
            count = len(found.changes)
            compare(session, step, [*session.operation.coming, *found.changes], found)
            found.changes = [change for change in found.changes if change.resource not in empty]
            if len(found.changes) > count:
                found.steps.append(step)
            if any(one.stops for one in found.waiting):
                break
        installing = [step for step in steps if step.installs]
        if installing and (stack := context(session, installing[0]).stack):
            parts = {part for step in installing for part in step.installs}
            found.obstacles += obstacles(blockers.disk_space(machine, stack, parts))
    except STOPS as error:
        found.obstacles.append(Obstacle(str(error), passing=isinstance(error, Deferred)))
    return found


def _simulated(session: Session, steps: Sequence[Step], found: Preview) -> Preview:
    """The preview with what apt would do in each transaction."""
    simulated = _simulate(session, found.changes)
    if isinstance(simulated, Unknown):
        found.obstacles.append(Obstacle(str(Unreadable(simulated))))
        return found
    # Later steps must not hold anything back for a transaction that has turned out to be empty.
    if empty := [packages for packages, result in simulated if result.is_empty and not packages.due]:
        found = _declared(session, steps, empty)
    follows_repair = any(packages.purpose is Purpose.REPAIR for packages, _ in simulated)
    for position, change in enumerate(found.changes):
        for packages, result in simulated:
            if packages == change.resource:
                # One that installs nothing is there for its proof, which an earlier repair may make needless.
                found.changes[position] = replace(
                    change, after=UNKNOWN if result.is_empty and follows_repair else result
                )
                if objection := packages.objection(result):
                    found.obstacles.append(Obstacle(objection))
    return found


def _simulate(session: Session, changes: Sequence[Change]) -> list[tuple[Packages, Simulation]] | Unknown:
    """Simulate each transaction on top of those before it, with the sources that the host is to have."""
    everything = [*session.operation.coming, *changes]
    files = None if session.operation.is_offline else apt_files(everything)
    results = session.reader.ask(simulation(_requests(everything), files))
    asked = [change.resource for change in everything if isinstance(change.resource, Packages)]
    return results if isinstance(results, Unknown) else list(zip(asked, results, strict=False))


def _requests(changes: Sequence[Change]) -> Iterator[dict[str, str]]:
    """Each transaction as apt is asked for it, with the pins that the changes before it write."""
    for position, change in enumerate(changes):
        if isinstance(packages := change.resource, Packages):
            pins = {path: pin for path, pin in apt_files(changes[:position]).items() if "/preferences.d/" in path}
            yield replace(packages, pins=pins | dict(packages.pins)).request


def is_for_apt(change: Change) -> bool:
    return isinstance(change.resource, File) and change.resource.path.startswith(("/etc/apt/", "/usr/share/keyrings/"))


def apt_files(changes: Sequence[Change]) -> dict[str, bytes | None]:
    """The sources, keys and pins as these changes leave them."""
    files = (change.resource for change in changes if is_for_apt(change))
    return {file.path: file.content for file in files if isinstance(file, File)}

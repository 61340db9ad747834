"""Choose the one host that builds TensorFlow for all those whose inputs match."""

from dataclasses import dataclass

import gevent

from dlbox.checks.in_use import Free, Whole, who_uses
from dlbox.controller.wheel_store import WheelStore
from dlbox.errors import HostError
from dlbox.plan.build import jobs
from dlbox.plan.stack import WheelId
from dlbox.records.extras import BuildState
from dlbox.session import Session
from dlbox.session.lookups import HostLookups
from dlbox.session.outcome import STOPS
from dlbox.steps import build
from dlbox.steps.context import Context, Election
from dlbox.unknown import required

# A host that can build waits no longer than this to hear from the others.
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class _Candidate:
    """A host that needs a built wheel, and how well placed it is to build that."""

    session: Session
    need: WheelId
    # None if it has its wheel already, and only wants the next one to serve it too.
    state: BuildState | None = None
    problem: str | None = None
    idle: bool = False
    jobs: int = 0

    def wheel_for(self, group: "list[_Candidate]") -> WheelId | None:
        """A wheel of its own, finished or underway, that would serve the whole group."""
        names = [*self.state.wheels, *([self.state.started] if self.state.running else [])] if self.state else []
        wheels = filter(None, map(WheelId.parse, names))
        return next((wheel for wheel in wheels if all(wheel.serves(one.need) for one in group if one.state)), None)


@dataclass
class Mandate:
    """The result of an election: which host is to build which wheel, and how far it has come."""

    builder: Session
    wheel: WheelId
    # Whether it has got as far as the build. Until then, another host takes over if it drops out.
    begun: bool = False
    # Whether its wheel is there already, and only has to be collected.
    finished: bool = False
    # Where the wheel is, once it has been collected.
    store: WheelStore | None = None

    def is_awaited_by(self, session: Session) -> bool:
        return self.finished or (self.builder.settings.build_wait and session.settings.build_wait)

    @property
    def stands(self) -> bool:
        """Whether the builder can still be counted on: its build step is still ahead, or it builds unattended."""
        is_left_running = not (self.is_awaited_by(self.builder) or self.builder.outcome.stop)
        return is_left_running or _is_available(self.builder)


_mandates: dict[str, Mandate] = {}
_surveys: dict[Session, gevent.Greenlet] = {}


def _is_available(session: Session) -> bool:
    """Whether a host has a build still ahead of it. To wait for any other would be a deadlock under --serial."""
    return any(step.builds for step in session.operation.ahead)


def mandate(need: WheelId) -> Mandate:
    return _mandates[need.key]


def reset() -> None:
    """Forget every election, since what a preview found is no ground for the run that follows it."""
    _mandates.clear()
    _surveys.clear()


def elect(session: Session, need: WheelId) -> Election:
    """Say which host builds the wheel that this one needs. It holds an election unless an earlier result stands."""
    known = _mandates.get(need.key)
    if known and known.store and known.builder is not session and known.wheel.serves(need):
        return Election(known.wheel, known.builder.name)
    if known and known.begun and not known.stands and known.builder is not session and known.wheel.serves(need):
        raise HostError(
            f"TensorFlow was to be built on {known.builder.name}, which did not finish. The installed one is untouched."
        )
    if not (known and known.stands):
        group = _hear_from_all(session, need.key)
        known = _mandates.get(need.key)  # another host may have decided in the meantime
        if not (known and known.stands):
            known = _mandates[need.key] = _choose(group)
    return Election(known.wheel, None if known.builder is session else known.builder.name, known.is_awaited_by(session))


def _hear_from_all(session: Session, key: str) -> list[_Candidate]:
    """The candidates that need a wheel with this key, with the host that asks first."""
    me = _candidacy(session, session)
    others = [one for one in session.peers.active() if one is not session]
    for one in others:
        if one not in _surveys:
            _surveys[one] = gevent.spawn(_survey, one)
    gevent.joinall([_surveys[one] for one in others], timeout=None if me and me.problem else _PATIENCE_SECONDS)
    heard = [me, *(_surveys[one].value for one in others)]
    return [one for one in heard if one and one.need.key == key]


def _survey(session: Session) -> _Candidate | None:
    """Ask whether another host could build. It is read afresh, since its own run may be in the middle of a change."""
    try:
        return _candidacy(session, Session(session.connection, session.reader.data, session.peers))
    except STOPS:
        return None


def _candidacy(session: Session, asker: Session) -> _Candidate | None:
    """Describe the host of `session` as a candidate, unless its stack has no build. `asker` does the reading."""
    stack = asker.reader.stack()
    if not (stack and stack.tensorflow and stack.tensorflow.build):
        return None
    host = Context(asker.machine, asker.settings, HostLookups(asker, elect))
    if not (needed := build.lacks_wheel(host, stack)):
        return _Candidate(session, stack.tensorflow.build.need)
    state, cpu = required(host.lookups.build_state()), host.machine.cpu
    problem = build.problem(host, needed, state)
    return _Candidate(
        session,
        needed.need,
        state,
        problem,
        isinstance(who_uses(Whole.CARDS, host.machine.usage), Free),
        jobs(cpu.cores, cpu.free_gb),
    )


def _choose(group: list[_Candidate]) -> Mandate:
    """Pick the builder: one that has the wheel or is making it, then one with the source, an idle one, the fastest."""
    present = [one for one in group if one.state and (one is group[0] or _is_available(one.session))]
    able = [one for one in present if one.wheel_for(group) or not one.problem]
    if not able:
        reasons = "; ".join(f"on {one.session.name}, {one.problem}" for one in present)
        raise HostError(
            f"No host can build TensorFlow: {reasons}. "
            "Name a wheel in dlbox_tensorflow_wheel, or set dlbox_tensorflow = False."
        )

    def fitness(one: _Candidate) -> tuple[object, ...]:
        has_source = one.state and one.state.source == one.need.key
        return bool(one.wheel_for(group)), has_source, one.idle, one.jobs, one.session.name

    best = max(able, key=fitness)
    wheel = best.wheel_for(group) or WheelId.for_all([one.need for one in group])
    return Mandate(best.session, wheel, finished=bool(best.state and wheel.name in best.state.wheels))

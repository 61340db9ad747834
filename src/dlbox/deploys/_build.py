"""
Build TensorFlow once for all the hosts whose inputs match. pyinfra finishes an operation on every host before
it starts the next, so the three stages here need no waiting: hosts volunteer, one builds, and all install.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote

from pyinfra.context import ctx_host

from dlbox import paths
from dlbox.deploys import _builder, _packages, _venvs
from dlbox.deploys._converge import session_of
from dlbox.deploys._session import STOPS, Session
from dlbox.deploys._wheel_store import WheelStore
from dlbox.facts.builds import BuildState
from dlbox.operations import gpu_code
from dlbox.operations.shell import Change, HostError
from dlbox.plan.build import is_hermetic, jobs
from dlbox.plan.stack import Build, FrameworkChoice, Stack, WheelId


@dataclass
class _Volunteer:
    session: Session
    need: WheelId
    state: BuildState
    problem: str | None
    idle: bool
    jobs: int
    builder: Session | None = None
    # A wheel of its own, finished or underway, that would serve the whole group.
    wheel: WheelId | None = None

    @property
    def underway(self) -> list[WheelId]:
        """Wheels for these inputs that the host has finished, or is building."""
        names = [*self.state.wheels, *([self.state.started] if self.state.running else [])]
        return [wheel for wheel in map(WheelId.parse, names) if wheel and wheel.key == self.need.key]


_volunteers: dict[Session, _Volunteer] = {}


def _wanted(stack: Stack | None) -> tuple[FrameworkChoice, Build] | None:
    choice = stack.tensorflow if stack else None
    return (choice, choice.build) if choice and choice.build and not choice.adopted else None


def volunteer(session: Session, stack: Stack) -> None:
    if (wanted := _wanted(stack)) and not WheelStore(session.settings).find(wanted[1].need):
        build, state = wanted[1], _builder.state_of(session)
        machine, problem = session.machine, _builder.problem(session, stack, build, state)
        power = jobs(machine.cpu.cores, machine.cpu.free_gb)
        _volunteers[session] = _Volunteer(session, build.need, state, problem, not machine.driver.jobs, power)
    else:
        _volunteers.pop(session, None)


def build_once(session: Session, stack: Stack) -> Iterator[Change]:
    wanted, me = _wanted(stack), _volunteers.get(session)
    if not wanted or not me:
        return
    choice, build = wanted
    if not session.executing:
        yield Change(f"build TensorFlow {choice.version} here, or on a host like this one", "")
        return
    if me.builder is None:
        _elect(me.need.key)
    if me.builder is session:
        wheel = me.wheel or WheelId.for_all([me.need, *_other_needs(session, me.need.key)])
        yield from _builder.make(session, stack, choice, build, wheel)


def _elect(key: str) -> None:
    """Among those who wait for a builder, which under --serial is one host."""
    group = [one for one in _volunteers.values() if one.need.key == key and not one.builder and not one.session.failure]
    for one in group:
        one.wheel = next((wheel for wheel in one.underway if all(wheel.serves(other.need) for other in group)), None)

    def fitness(one: _Volunteer) -> tuple[object, ...]:
        return bool(one.wheel), one.state.source == key, one.idle, one.jobs

    if able := [one for one in group if one.wheel or not one.problem]:
        for one in group:
            one.builder = max(able, key=fitness).session


def _other_needs(session: Session, key: str) -> Iterator[WheelId]:
    """The whole run's hosts count: those that --serial has not reached, and those that have a wheel already."""
    for host in list(session.host.state.active_hosts):
        with ctx_host.use(host):
            try:
                stack = session_of(host).stack
            except STOPS:
                continue
        if stack and stack.tensorflow and stack.tensorflow.build and stack.tensorflow.build.need.key == key:
            yield stack.tensorflow.build.need


def install(session: Session, stack: Stack) -> Iterator[Change]:
    if wanted := _wanted(stack):
        yield from _install(session, stack, *wanted)
    if stack.tensorflow and stack.tensorflow.build:
        yield from _venvs.launcher(session, stack.tensorflow)


def _install(session: Session, stack: Stack, choice: FrameworkChoice, build: Build) -> Iterator[Change]:
    description = f"install the built TensorFlow {choice.version} on Python {choice.python}"
    stored = WheelStore(session.settings).find(build.need)
    if not stored:
        if not session.executing:
            yield Change(description, "")
            return
        raise HostError(_why_none(session, build.need.key))
    yield from _packages.require(session, stack, "python3-venv")
    # The venv records this path, which is how later runs know what it holds.
    folder = f"{paths.WHEELS}/{stored.id.name}"
    wheel = f"{folder}/{stored.path.name}"
    extra = "[and-cuda]" if is_hermetic(choice.version) else ""
    code = f'"$python" -c {quote(Path(gpu_code.__file__).read_text())} tensorflow {join(build.need.capabilities)}'
    stage = _venvs.stage(session, choice, [f"{wheel}{extra}", *choice.requirements], code)
    then = f"""
mkdir -p {folder}; mv "$file" {quote(wheel)}
trap 'rm -rf "${{file%/*}}" {folder}' EXIT
({stage}{session.uv.switch(choice.name)})
"""
    yield session.fetcher.change(description, stored.path, stored.sha256, then)


def _why_none(session: Session, key: str) -> str:
    if builder := _volunteers[session].builder if session in _volunteers else None:
        return (
            f"TensorFlow was to be built on {builder.host.name}, which did not finish. The installed one is untouched."
        )
    group = [one for one in _volunteers.values() if one.need.key == key]
    reasons = "; ".join(f"on {one.session.host.name}, {one.problem}" for one in group if one.problem)
    return f"No host can build TensorFlow: {reasons}. See docs/build.md, or set dlbox_tensorflow = False."

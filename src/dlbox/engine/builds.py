"""Follow a build on its host, take its wheel, and wait for one that another host makes."""

import time

import gevent

from dlbox import paths
from dlbox.engine import elections
from dlbox.engine.session import Session
from dlbox.engine.wheel_store import WheelStore
from dlbox.errors import HostError
from dlbox.facts.builds import BUILDS, ERRORS, build_state
from dlbox.machine import BuildState
from dlbox.plan.stack import Build
from dlbox.remote.probe import Probe
from dlbox.remote.shell import PROGRESS_SECONDS


def _build(session: Session) -> Build:
    stack = session.stack()
    assert stack and stack.tensorflow and stack.tensorflow.build
    return stack.tensorflow.build


def follow(session: Session, wheel: str | None) -> None:
    elections.mandate(_build(session).need).begun = True
    start = shown = time.monotonic()
    while (state := build_state(session.shell.read(BUILDS))).running:
        now = time.monotonic()
        # Often at first, when most failures come; then a line every few minutes.
        if now - shown > min(300, max(PROGRESS_SECONDS, (now - start) / 10)):
            shown = now
            session.connection.log(f"  {time.strftime('%H:%M:%S', time.gmtime(now - start))} {state.last_line[:110]}")
        gevent.sleep(min(PROGRESS_SECONDS, 0.5 + (now - start) / 10))
    if wheel and wheel not in state.wheels:
        raise _failure(session, state)


def _failure(session: Session, state: BuildState) -> HostError:
    lines = dict.fromkeys(line for line in session.shell.answer(ERRORS).split("\n") if line.strip())
    advice = "Mend that and run again: Bazel keeps what it has compiled."
    if any("No space left" in line for line in lines) or (state.free_gb is not None and state.free_gb < 0.05):
        advice = f"The disk under {paths.BUILD} is full. Free some space and run again."
    elif any("Killed" in line for line in lines):
        advice = "The compiler was killed, probably for memory. Lower dlbox_build_jobs and run again."
    shown = "".join(f"    {line[:400]}\n" for line in lines)
    return HostError(
        f"TensorFlow's build failed:\n{shown}{advice} "
        f"The installed TensorFlow is untouched. The log is {paths.BUILD_LOG}."
    )


def collect(session: Session) -> None:
    build = _build(session)
    wheel, store = elections.mandate(build.need).wheel, WheelStore(session.settings)
    path = build_state(session.shell.read(BUILDS)).wheels[wheel.name]
    checksum = session.shell.answer(Probe("checksum", (path,), extra_seconds=300))[:64]
    file = path.rpartition("/")[2]
    store.add(wheel, build, file, checksum, session.name, lambda to: session.connection.download(path, str(to)))
    session.connection.log(f"the wheel is in {store.folder / wheel.name}")


def wait_for_wheel(session: Session) -> None:
    mandate = elections.mandate(_build(session).need)
    while mandate.holds and mandate.builder is not session:
        gevent.sleep(0.2)

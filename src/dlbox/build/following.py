"""Follow a build on its host, take its wheel, and wait for one that another host makes."""

import re
import time

import gevent

from dlbox import paths, progress
from dlbox.build import elections
from dlbox.checks.builds import way_out
from dlbox.controller.wheel_store import WheelStore
from dlbox.errors import HostError
from dlbox.facts import questions
from dlbox.facts.builds import BUILD_STATE
from dlbox.plan.stack import Build
from dlbox.progress import Progress
from dlbox.records.extras import BuildState
from dlbox.remote.shell import PROGRESS_SECONDS
from dlbox.session import Session
from dlbox.unknown import required


def _build(session: Session) -> Build:
    stack = session.reader.stack()
    assert stack and stack.tensorflow and stack.tensorflow.build
    return stack.tensorflow.build


def follow(session: Session, wheel: str | None) -> None:
    """Show a build's progress until it ends, and fail unless it has left the wheel of that name, if one is named."""
    elections.mandate(_build(session).need).begun = True
    start = shown = time.monotonic()
    with progress.line(session.name, "build TensorFlow") as show:
        while (state := required(session.reader.ask(BUILD_STATE))).running:
            now = time.monotonic()
            show(_progress(state))
            # Often at first, when most failures come; then a line every few minutes.
            if not progress.is_live() and now - shown > min(300, max(PROGRESS_SECONDS, (now - start) / 10)):
                shown, so_far = now, time.strftime("%H:%M:%S", time.gmtime(now - start))
                session.connection.log(f"  {so_far} {state.last_line[:110]}")
            gevent.sleep(min(PROGRESS_SECONDS, 0.5 + (now - start) / 10))
    if wheel and wheel not in state.wheels:
        raise _failure(state)


def _progress(state: BuildState) -> Progress:
    """Read the progress from Bazel's last line, which starts with the actions done and known: [1,234 / 20,000]."""
    if not (counts := re.match(r"\[(\d+) / (\d+)\]", state.last_line.replace(",", ""))):
        return Progress(last_line=state.last_line)
    return Progress("", int(counts[1]), int(counts[2]), is_in_bytes=False, last_line=state.last_line.partition("] ")[2])


def _failure(state: BuildState) -> HostError:
    shown = "".join(f"    {line[:400]}\n" for line in state.errors or [state.last_line])
    return HostError(
        f"TensorFlow's build failed:\n{shown}{way_out(state)} "
        f"The installed TensorFlow is untouched. The log is {paths.BUILD_LOG}."
    )


def collect(session: Session) -> None:
    """Take the proven wheel from the host that built it into the controller's store."""
    build = _build(session)
    mandate, store = elections.mandate(build.need), WheelStore(session.settings)
    path = required(session.reader.ask(BUILD_STATE)).wheels[mandate.wheel.name]
    checksum = required(session.reader.ask(questions.checksum(path)))
    file = path.rpartition("/")[2]
    store.add(mandate.wheel, build, file, checksum, session.name, lambda to: session.connection.download(path, str(to)))
    mandate.store = store
    session.connection.log(f"the wheel is in {store.folder / mandate.wheel.name}")


def wait_for_wheel(session: Session) -> None:
    """Wait until the builder has collected its wheel or dropped out. A host with another store gets a copy there."""
    mandate = elections.mandate(_build(session).need)
    while not mandate.store and mandate.stands and mandate.builder is not session:
        gevent.sleep(0.2)
    if mandate.store:
        WheelStore(session.settings).copy(mandate.wheel, mandate.store)

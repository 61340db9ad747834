"""dlbox-hold, with which any user keeps the host's stack and uptime as they are."""

from collections.abc import Iterator

from dlbox import paths, programs
from dlbox.configuration.marks import owned
from dlbox.records.reads import Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, File
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Step, gpu_step

_SET_UP = "set up dlbox-hold for every user"


def _declare(host: Context) -> Iterator[Declared]:
    if not host.machine.default_python:
        yield from apt.require(host, "python3")
    script = Script("change/open-folder", folder=paths.HOLDS)
    yield Action("holds", _SET_UP, script, due=paths.HOLDS not in host.machine.links)
    yield File(paths.HOLD_LIMIT, owned(f"{host.settings.hold_limit}\n"), description=_SET_UP)
    yield File(paths.HOLD_COMMAND, programs.hold_command(), 0o755, _SET_UP)


_READS = Reads(files=(paths.HOLD_COMMAND, paths.HOLD_LIMIT), links=(paths.HOLDS,))
STEP = gpu_step("holds", "holds", lambda host, _: _declare(host), reads=_READS)
# For a round of updates, which unlike a deploy also changes hosts that have no card.
ON_ANY_HOST = Step("holds", "holds", _declare, reads=_READS)

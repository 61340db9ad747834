"""dlbox-venv, with which any user makes an environment of their own, or checks one."""

from collections.abc import Iterator

from dlbox import paths, programs
from dlbox.plan import wheels
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Stack
from dlbox.records.reads import Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, File
from dlbox.steps.context import Context, Declared, gpu_step


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    advice = wheels.advice(Cards(host.machine.cards, host.settings), stack.driver.branch, host.settings)
    script = Script("change/open-folder", folder=paths.LEASES)
    yield Action("leases", f"make {paths.LEASES}", script, due=paths.LEASES not in host.machine.links)
    yield File(paths.USER_COMMAND, programs.user_command(advice), 0o755)


STEP = gpu_step("frameworks", "frameworks", _declare, reads=Reads(files=(paths.USER_COMMAND,), links=(paths.LEASES,)))

"""Use the network and any idle core while the driver compiles. Whatever fails here, its own step tries again."""

from collections.abc import Iterator

from dlbox.plan import presence
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script
from dlbox.resources import Action
from dlbox.steps import apt, toolkit, venvs
from dlbox.steps.context import Context, Declared, gpu_step


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    # A swap may be called off, or end in a reboot, for which this work would have to stop.
    if presence.has_driver(host.machine, stack.driver) or stack.swap:
        return
    lacking = presence.lacking(host.machine, stack)
    debs = [toolkit.packages(host, stack, one).download for one in stack.toolkits if one in lacking]
    from_index = [one for one in stack.frameworks if one in lacking and one.origin == "wheel"]
    wheels = [venvs.stage(host, one, one.requirements) for one in from_index]
    if wheels:
        yield from apt.require(host, "python3-venv")
    if debs or wheels:
        script = Script("change/in-background", *debs, *wheels)
        description = "download the toolkit and prepare the venvs in the background"
        yield Action("downloads", description, script, once=True, needs_lists=True)


_CLEANUP = Action("drop-staged", "drop the venvs that were prepared", Script("change/drop-staged"))
STEP = gpu_step("downloads", "downloads", _declare, cleanup=_CLEANUP)

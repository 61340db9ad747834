"""Return to the driver that worked, when the one that this run has put in its place does not."""

from collections.abc import Iterator

from dlbox.remote.script import Script
from dlbox.resources import Action, Later
from dlbox.steps import loading
from dlbox.steps.context import Context, Declared, Step
from dlbox.unknown import required


def step(key: str) -> Step:
    """The step that reverses this run from its change with that key on, and gets the old driver running."""

    def declare(host: Context) -> Iterator[Declared]:
        (run,) = (run for run in required(host.lookups.runs()) if run.id == host.lookups.run_id())
        start = max(position for position, entry in enumerate(run.entries) if entry.key == key)
        entries = [one for one in run.entries[start:] if one.reversible and one.has_effect and not one.undone]
        if not entries:
            yield from loading.by_any_means(host)
            return
        pairs = ((one.folder, Script("change/reverse", entry=one.folder, kept="")) for one in reversed(entries))
        script = Script("change/take-back", *(part for pair in pairs for part in pair))
        yield Action("take-back", "put the old driver back", script, once=True, needs_idle=True)
        yield Later("load the old driver", "Its packages could not be put back.")

    return Step("driver", "driver", declare, runs_anywhere=True, restores=True)

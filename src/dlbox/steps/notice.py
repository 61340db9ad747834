"""What users see at login on a host whose update waits for them."""

from dlbox.records.reads import Extra, Reads
from dlbox.remote.script import Script
from dlbox.resources import Action
from dlbox.steps.context import Context, Step
from dlbox.unknown import required

_TEXT = """
  This machine has an update of its kernel or GPU driver waiting{}.
  It will be installed once the machine is idle. No job will be killed for it.
  Please start long jobs elsewhere until this notice is gone.
"""


def step(shown: bool) -> Step:
    def declare(host: Context) -> list[Action]:
        text = _TEXT.format(", and a reboot" if host.settings.reboot else "") if shown else None
        description = "tell users at login that an update waits" if shown else "remove the notice of the update"
        is_shown = required(host.machine.usage.workload).update_waits
        return [Action("notice", description, Script("change/notice", text=text), due=is_shown != shown)]

    return Step("notice", "notice", declare, reads=Reads(extras=(Extra.WORKLOAD,)), only_observes=True)

"""What users see at login on a host whose update waits."""

from dlbox.rollout.member import UpdateStatus
from dlbox.settings import Settings


def text(status: UpdateStatus, settings: Settings) -> str:
    what = "its packages" if status.has_target else f"{status.target}"
    when = "once the machine is idle"
    if settings.window and not status.has_target:
        when += f" in its window, {settings.window}"
    lines = [
        f"An update of this machine waits: {what}{', and a reboot' if status.reboots else ''}.",
        f"It may happen {when}{f', at the earliest on {status.earliest}' if status.earliest else ''}.",
        'No job will be killed for it. To hold it off:  dlbox-hold 3d "why"',
    ]
    return "".join(f"\n  {line}" for line in lines) + "\n"

"""What users see at login on a host whose update waits."""

from dlbox.rollout.member import UpdateStatus
from dlbox.settings import Settings


def text(status: UpdateStatus, settings: Settings) -> str:
    """The notice: what waits, when it may happen, and how to hold it off. It gives no date, since holds end early."""
    what = "its packages" if status.has_target else f"{status.target}"
    when = "once its admin allows a reboot" if status.needs_consent else "as soon as the machine is idle and not held"
    if settings.window and not status.has_target:
        when += f", in its window, {settings.window}"
    lines = [
        f"An update of this machine waits: {what}{', and a reboot' if status.reboots else ''}.",
        f"It may happen {when}.",
        'No job will be killed for it. To hold it off:  dlbox-hold 3d "why"',
    ]
    return "".join(f"\n  {line}" for line in lines) + "\n"

"""Tell those who are logged in that their host is about to be interrupted, and give them time to hold it."""

from collections.abc import Sequence

import gevent

from dlbox.durations import in_words
from dlbox.remote.script import Script
from dlbox.resources import Change
from dlbox.session import Session
from dlbox.unknown import required

_TEXT = """
*** This machine is about to {deed}, in {time}. Nobody seems to be using it.
*** If you are, hold it off now:  dlbox-hold 2h "why"
"""


def give(session: Session, changes: Sequence[Change]) -> bool:
    """
    Warn before a reboot or a swap, once for both, and wait. True means that it has waited, so the changes must be
    worked out again.
    """
    outcome, seconds = session.outcome, session.settings.reboot_warning
    if not seconds or outcome.has_warned or outcome.is_swapping:
        return False
    if not any(change.known and change.resource.interrupts_host for change in changes):
        return False
    if not (terminals := required(session.reader.workload).terminals):
        return False
    deed = "be updated and rebooted" if session.settings.reboot else "get another GPU driver"
    text = _TEXT.format(deed=deed, time=in_words(seconds)).replace("\n", "\r\n")
    session.reader.shell.run_unjournalled(Script("change/warn", *terminals, text=text))
    session.connection.log(f"warning those who are logged in, who have {in_words(seconds)} to place a hold")
    gevent.sleep(seconds)
    outcome.has_warned = True
    session.reader.read_again()
    return True

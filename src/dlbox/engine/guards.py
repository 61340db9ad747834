"""What is asked of every change, whichever step declared it: that it breaks no job or hold, and fits on its disks."""

from collections.abc import Iterator, Sequence

from dlbox import paths
from dlbox.checks.in_use import InUse, Whole, jobs_on, who_uses
from dlbox.errors import Deferred
from dlbox.facts.questions import room
from dlbox.records.machine import Machine
from dlbox.records.packages import Simulation
from dlbox.records.usage import MONITORS
from dlbox.remote.script import Script, words
from dlbox.resources import Change, Packages
from dlbox.session import Session
from dlbox.session.reader import Reader
from dlbox.steps.context import Obstacle
from dlbox.text import size
from dlbox.unknown import Unknown, Unreadable, required

# Less than this will not take even a journal's entry.
_FULL_BYTES = 65536


def for_jobs(machine: Machine, changes: Sequence[Change]) -> Iterator[Obstacle]:
    """Object to changes that would take files from under a job, unless the cards are known to be free."""
    harmful = dict.fromkeys(change.description for change in changes if change.resource.disturbs_jobs(change))
    if not harmful:
        return
    use, deeds = who_uses(Whole.CARDS, machine.usage), ", or to ".join(harmful)
    if isinstance(use, InUse):
        text = f"To {deeds} would take files from under {use}. Run again when those jobs have finished."
        yield Obstacle(text, passing=True)
    elif isinstance(use, Unknown):
        yield Obstacle(f"To {deeds} could take files from under a job, and {use}.")


def for_holds(machine: Machine, changes: Sequence[Change]) -> Iterator[Obstacle]:
    """Object to changes of the stack, unless it is known that no user holds the host."""
    held = [change.description for change in changes if _waits_for_holds(change)]
    use = who_uses(Whole.STACK, machine.usage)
    if held and isinstance(use, InUse):
        yield Obstacle(f"It cannot {held[0]} during {use}.", passing=True)
    elif held and isinstance(use, Unknown):
        yield Obstacle(f"It cannot {held[0]}, since {use}.")


def _waits_for_holds(change: Change) -> bool:
    return change.resource.changes_stack or change.resource.disturbs_jobs(change)


def last_moment_hold_check(session: Session, changes: Sequence[Change]) -> Script | None:
    """The script that stops these changes if a hold has come, or the window has closed, since the host was read."""
    if not any(map(_waits_for_holds, changes)):
        return None
    holds, window = required(session.machine.usage.holds), session.settings.window
    closes = None
    if window and not session.outcome.is_swapping and any(change.resource.interrupts_host for change in changes):
        closes = int(window.closes(holds.now).timestamp())
    return Script("change/require-no-hold", seen=words(holds.seen), closes=closes)


def last_moment_idle_check(machine: Machine, description: str) -> Script:
    """For a change that needs idle cards: the script that stops it if a job has started since the host was read."""
    if jobs := jobs_on(machine):
        raise Deferred(f"It cannot {description} now, since a GPU is in use by {jobs}. Run again later.")
    holders = required(machine.usage.holders)
    harmless = (*holders.system_pids, *(pid for program in holders.jobs for pid in program.pids))
    return Script("change/require-idle", harmless=words(map(str, harmless)), monitors=words(MONITORS))


def for_disks(reader: Reader, changes: Sequence[Change]) -> Iterator[Obstacle]:
    """Object if a disk that the changes write to is full or read-only, or has no room for the old packages."""
    written = [paths.JOURNAL, paths.LOGS, *(folder for change in changes for folder in change.resource.folders)]
    rooms = reader.ask(room(dict.fromkeys(filter(None, [*written, paths.BACKUPS]))))
    if isinstance(rooms, Unknown):
        yield Obstacle(str(Unreadable(rooms)))
        return
    blocked = [one for one in rooms if not one.is_writable or one.free_bytes < _FULL_BYTES or one.is_out_of_inodes]
    for one in blocked[:3]:
        yield Obstacle(
            f"{one.folder} cannot be written, since its disk is {'full' if one.is_writable else 'read-only'}."
        )
    kept = sum(change.after.replaced for change in changes if _keeps_packages(change))
    for one in rooms:
        if one.folder == paths.BACKUPS and one.free_bytes < kept:
            yield Obstacle(
                f"{paths.BACKUPS} has {size(one.free_bytes)} free, and the copies of the packages that this replaces "
                f"need up to {size(kept)}. Free some space and run again."
            )


def _keeps_packages(change: Change) -> bool:
    is_simulated = isinstance(change.after, Simulation)
    return is_simulated and isinstance(change.resource, Packages) and change.resource.handling.keeps_debs

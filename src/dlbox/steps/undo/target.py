"""Choose the one run that an undo reverses, from the journals of all its hosts."""

from collections.abc import Collection, Mapping, Sequence

from dlbox.errors import HostError
from dlbox.records.journal import Entry, Run
from dlbox.text import several


def choose(journals: Mapping[str, Sequence[Run] | str], named: str | None) -> str | None:
    """
    The whole name of the run. `journals` has each host's runs, or the reason why they could not be read.
    With no name it is the fleet's last run, unless an undo has been begun since then and was not seen to end.
    """
    read = {host: runs for host, runs in journals.items() if not isinstance(runs, str)}
    if named:
        return _by_name({run.id for runs in read.values() for run in runs}, named)
    latest = max(filter(None, map(_latest, read.values())), default=None)
    if unread := [f"{host}: {cause.rstrip('.')}" for host, cause in journals.items() if isinstance(cause, str)]:
        hint = f" The last run of the others is {latest[1]}: to undo it, give that name." if latest else ""
        raise HostError(
            f"The fleet's last run is not known, since a host could not be read ({several(unread)}).{hint} "
            "Or leave that host out with --limit."
        )
    return latest[1] if latest else None


def _by_name(runs: Collection[str], named: str) -> str:
    found = [run for run in runs if named in (run, run.rpartition("-")[2])]
    if len(found) != 1:
        raise HostError(f"It has {'several runs' if found else 'no run'} named {named}. `dlbox history` lists them.")
    return found[0]


def _latest(runs: Sequence[Run]) -> tuple[str, str] | None:
    """The last run of a host that says what to undo, and the run to undo. A run's name starts with its time."""
    for run in reversed(runs):
        if run.undoes and not run.closed:
            return run.id, run.undoes
        if run.is_journalled and not (run.undone or run.is_undo) and any(map(matters, run.entries)):
            return run.id, run.id
    return None


def matters(entry: Entry) -> bool:
    """Whether a change is one that somebody might want undone."""
    return entry.step not in ("reboot", "prune") and (entry.has_effect or not entry.reversible)

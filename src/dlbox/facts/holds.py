"""The holds that users have placed with dlbox-hold, and the host's own time."""

from datetime import datetime, timedelta

from dlbox import paths
from dlbox.facts import processes
from dlbox.hold_tool import entry
from dlbox.records.people import Hold, Holds
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown, Unreadable

_MOST_OF_ONE_USER = 200
HOLDS = Probe("holds", "who holds it", most=_MOST_OF_ONE_USER)


def holds(readings: Readings) -> Holds:
    rows = readings.rows(HOLDS, 5)
    single = {row[0]: row[1:] for row in rows}
    try:
        now = datetime.fromtimestamp(int(single["now"][0]), datetime.strptime(single["now"][1], "%z").tzinfo)
    except (KeyError, ValueError):
        raise Unreadable(Unknown("its clock", Cause.FAILED)) from None
    limit = entry.limit_in("\n".join(row[1] for row in rows if row[0] == "limit"))
    stats, boot = processes.stats(readings.text(HOLDS)), single.get("boot", [""])[0]
    alive = {entry.Process(pid, stat.started, boot) for pid, stat in stats.items() if stat.state != "Z"}
    in_force, seen = [], []
    for _, name, user, made, target in (row for row in rows if row[0] == "hold" and entry.NAME.fullmatch(row[1])):
        seen.append(name)
        held = entry.parse(target)
        if not held or (end := held.end(float(made), limit)) <= now.timestamp():
            continue
        owner = held.process
        if not owner or owner in alive or ("hidden" in single and owner.boot == boot):
            until = datetime.fromtimestamp(end, now.tzinfo)
            in_force.append(Hold(name, printable(user), held.reason, until, owner.pid if owner else None))
    for user in (row[1] for row in rows if row[0] == "crowded"):
        reason = f"over {_MOST_OF_ONE_USER} links in {paths.HOLDS}, of which some were not read"
        in_force.append(Hold("", printable(user), reason, now + timedelta(seconds=limit)))
    return Holds(now, tuple(sorted(in_force, key=lambda hold: hold.until, reverse=True)), tuple(seen))

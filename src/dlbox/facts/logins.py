"""What login scripts do to CUDA. They are read, and never run."""

from collections.abc import Iterator, Sequence

from dlbox.facts.cuda import toolkit_version
from dlbox.records.health import Logins, Shadow
from dlbox.remote.probe import Probe, Readings, unknown_item
from dlbox.remote.script import source
from dlbox.unknown import Unknown

LOGINS = Probe("logins", "the login scripts", home_reader=source("lib/home-contents"))
# What lib/logins.sh has in the place of the system's own PATH.
_SYSTEM_PATH = "@"


def logins(readings: Readings) -> Logins:
    rows = readings.rows(LOGINS, 4)
    settings = [(variable, script, value) for kind, variable, script, value in rows if kind == "set"]
    hiding = (one for one in settings if one[0] == "CUDA_VISIBLE_DEVICES" and one[2].strip("\"'") in ("", "-1"))
    stubs = (one for one in settings if one[0] == "LD_LIBRARY_PATH" and "stubs" in one[2])
    return Logins(
        shadows=tuple(dict.fromkeys(_shadows(rows))),
        hiding_cards=tuple(script for _, script, _ in hiding),
        listing_stubs=tuple(dict.fromkeys(script for _, script, _ in stubs)),
        unseen_homes=tuple(_unseen(row[1], row[2]) for row in rows if row[0] == "unknown"),
    )


def _unseen(home: str, cause: str) -> Unknown:
    return unknown_item("the system's login scripts" if home == "/" else f"the login scripts in {home}", cause)


def _shadows(rows: Sequence[list[str]]) -> Iterator[Shadow]:
    """
    The libraries and the nvcc that each login puts first. Within one login, only the first file of each name counts,
    and on PATH only what comes before the system's.
    """
    seen: set[str] = set()
    script, is_behind = "", False
    for kind, first, second, third in rows:
        if kind == "login":
            seen, is_behind = set(), False
        elif kind == "set":
            script, is_behind = second, is_behind or third == _SYSTEM_PATH
        elif kind == "file" and not is_behind and (name := first.rpartition("/")[2]) not in seen:
            seen.add(name)
            yield Shadow(script, first, second, toolkit_version(third))

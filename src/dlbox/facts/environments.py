"""People's own venvs whose Python is gone, as after an upgrade of the OS."""

from dlbox.records.extras import DeadEnvironments
from dlbox.remote.probe import Probe, Question, Readings, unknown_item
from dlbox.remote.script import source
from dlbox.text import printable

_PROBE = Probe("environments", "people's environments", home_reader=source("lib/search-homes"), extra_seconds=60)


def _parse(readings: Readings) -> DeadEnvironments:
    rows = readings.rows(_PROBE, 3)
    found = ((printable(owner), printable(folder)) for kind, owner, folder in rows if kind == "dead")
    unseen = (unknown_item(f"the environments in {home}", cause) for kind, home, cause in rows if kind == "unknown")
    living = {(printable(owner), printable(folder)): python for python, owner, folder in rows if python[:1] == "/"}
    return DeadEnvironments(tuple(sorted(set(found))), tuple(unseen), living)


DEAD_ENVIRONMENTS = Question((_PROBE,), _parse)

"""The state of TensorFlow's build on a host."""

import re

from dlbox.facts.base import integer
from dlbox.records.extras import BuildState
from dlbox.remote.probe import Probe, Question, Readings
from dlbox.text import printable, without_passwords

BUILDS = Probe("builds", "the build of TensorFlow")


def _parse(readings: Readings) -> BuildState:
    rows = list(readings.rows(BUILDS, 2))
    values = {row[0]: row[1] for row in rows}
    wheels = [path for name, path in rows if name == "wheel" and re.fullmatch(r"[\w/.+-]+", path, re.ASCII)]
    free = integer(values.get("free"))
    return BuildState(
        running="running" in values,
        started=values.get("started", ""),
        source=values.get("source", ""),
        bazel=values.get("bazel", "").strip(),
        wheels={path.split("/")[-2]: path for path in wheels},
        free_gb=None if free is None else free * 1024 / 1e9,
        has_cache="cache" in values,
        last_line=_shown(values.get("last", "")),
        errors=tuple(dict.fromkeys(_shown(line) for name, line in rows if name == "error")),
    )


def _shown(line: str) -> str:
    return printable(without_passwords(line))


BUILD_STATE = Question((BUILDS,), _parse)

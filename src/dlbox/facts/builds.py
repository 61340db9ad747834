"""The state of TensorFlow's build on a host."""

import re
from dataclasses import dataclass

from dlbox import paths
from dlbox.facts.base import Probe, Readings, integer
from dlbox.facts.system import free_kib

BUILDS = Probe(
    "builds",
    rf"""
[ ! -e {paths.BUILD_LOCK} ] || flock -sn {paths.BUILD_LOCK} true || echo running
printf 'started\t%s\n' "$(cat {paths.BUILD}/started)"
printf 'source\t%s\n' "$(cat {paths.BUILD}/source/.dlbox-inputs)"
for wheel in {paths.WHEELS}/*/*.whl; do [ -f "$wheel" ] && printf 'wheel\t%s\n' "$wheel"; done
printf 'free\t'; {free_kib(paths.BUILD)}
[ -d {paths.BUILD}/bazel ] && echo cache
printf 'last\t%s\n' "$(tail -c 2000 {paths.BUILD_LOG} | grep . | tail -n 1)"
""",
)
ERRORS = Probe(
    "build-errors",
    f"""
grep -am 1 -E '(^|: )(fatal )?error( |:)|Killed|No space left|nvcc fatal|^[A-Za-z]*Error' {paths.BUILD_LOG}
grep -am 1 '^ERROR' {paths.BUILD_LOG} || tail -n 3 {paths.BUILD_LOG}
""",
)


@dataclass(frozen=True)
class BuildState:
    running: bool
    # The name of the wheel that the latest build set out to make.
    started: str
    # The key of the inputs that the unpacked source belongs to.
    source: str
    # Finished wheels, by name.
    wheels: dict[str, str]
    free_gb: float | None
    has_cache: bool
    last_line: str


def build_state(readings: Readings) -> BuildState:
    rows = list(readings.rows(BUILDS, 2))
    values = {row[0]: row[1] for row in rows}
    wheels = [path for name, path in rows if name == "wheel" and re.fullmatch(r"[\w/.+-]+", path, re.ASCII)]
    free = integer(values.get("free"))
    return BuildState(
        running="running" in values,
        started=values.get("started", ""),
        source=values.get("source", ""),
        wheels={path.split("/")[-2]: path for path in wheels},
        free_gb=None if free is None else free * 1024 / 1e9,
        has_cache="cache" in values,
        last_line=values.get("last", ""),
    )

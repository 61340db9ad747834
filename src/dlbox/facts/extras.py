"""Docker's daemon, and Nsight Compute."""

import re

from dlbox import paths
from dlbox.facts.base import known
from dlbox.records.extras import Docker, Nsight
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable

DOCKER = Probe("docker", "Docker's state", extra_seconds=40)
NSIGHT = Probe("nsight", "Nsight Compute's files")


def docker(readings: Readings) -> Docker:
    rows = list(readings.rows(DOCKER, 2))
    said, flags = {row[0]: row[1] for row in rows}, [text for kind, text in rows if kind == "flag"]
    files = [flag.removeprefix("config-file").strip("= \"'") for flag in flags if flag.startswith("config-file")]
    is_silent = "daemon" in said and "running" not in said
    return Docker(
        runs="daemon" in said,
        containers=None if is_silent else len(said.get("running", "").split()),
        has_shim="shim" in said,
        runtimes=tuple(said.get("runtimes", "").split()),
        cgroup_driver=known(said.get("cgroups")),
        predates_hook="predates-hook" in said,
        flags=frozenset(re.split("[= ]", flag)[0] for flag in flags),
        has_nvidia_flag=any(flag.startswith("add-runtime") and "nvidia" in flag for flag in flags),
        other_file=next((printable(file) for file in files if file != paths.DOCKER_CONF), None),
        defaults_to_systemd="systemd-cgroups" in said,
        has_kubernetes="kubernetes" in said,
    )


def nsight(readings: Readings) -> Nsight:
    files: dict[str, tuple[str, ...]] = {}
    for package, path in readings.rows(NSIGHT, 2):
        files[package] = (*files.get(package, ()), path)
    is_restricted = files.pop("restricted", None) is not None
    return Nsight(files, is_restricted)

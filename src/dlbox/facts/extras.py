"""Docker's daemon, and Nsight Compute."""

from dlbox.machine import Docker, Nsight
from dlbox.remote.probe import Probe, Readings

DOCKER = Probe("docker", extra_seconds=40)
NSIGHT = Probe("nsight")


def docker(readings: Readings) -> Docker:
    said = {row[0]: row[1] for row in readings.rows(DOCKER, 2)}
    silent = "daemon" in said and "running" not in said
    containers = None if silent else len(said.get("running", "").split())
    return Docker('"nvidia"' in said.get("runtimes", ""), containers, "shim" in said)


def nsight(readings: Readings) -> Nsight:
    files: dict[str, tuple[str, ...]] = {}
    for package, path in readings.rows(NSIGHT, 2):
        files[package] = (*files.get(package, ()), path)
    return Nsight(files, "restricted" in files)

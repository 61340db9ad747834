"""What is asked of every change, whichever step declared it: that it breaks no job, and that its disks can take it."""

from collections.abc import Iterator, Sequence

from dlbox import paths
from dlbox.engine.session import Session
from dlbox.machine import Job, Machine, name_jobs
from dlbox.remote.probe import Probe
from dlbox.resources import Change
from dlbox.steps.context import Obstacle


def for_jobs(machine: Machine, changes: Sequence[Change]) -> Iterator[Obstacle]:
    harmful: dict[str, None] = {}
    jobs: dict[Job, None] = {}
    for change in changes:
        for job in machine.jobs:
            if change.resource.disturbs(change, job):
                harmful[change.description] = jobs[job] = None
    if jobs:
        yield Obstacle(
            f"To {', or to '.join(harmful)} would take files from under {name_jobs(list(jobs))}. "
            "Run again when those jobs have finished.",
            passing=True,
        )


def for_disks(session: Session, changes: Sequence[Change]) -> Iterator[Obstacle]:
    folders = [paths.JOURNAL, paths.LOGS, *(folder for change in changes for folder in change.resource.folders)]
    probe = Probe("writable", tuple(dict.fromkeys(filter(None, folders))))
    for folder, cause in list(session.shell.read(probe).rows(probe, 2))[:3]:
        yield Obstacle(f"{folder} cannot be written, since its disk {cause}.")

"""Who else is changing a host right now, and which boot this is."""

import os
from dataclasses import dataclass

from dlbox.facts.base import known
from dlbox.facts.holders import dpkg_locker
from dlbox.records.usage import Activity
from dlbox.remote.probe import Probe, Question, Readings

ACTIVITY = Probe("activity", "who is changing it")


def activity(readings: Readings) -> Activity:
    values = {row[0]: row[1] for row in readings.rows(ACTIVITY, 2)}
    return Activity(
        boot_id=known(values.get("boot")),
        last_run=known(values.get("run")),
        run_pid=known(values.get("pid")),
        changing="changing" in values,
        dpkg=dpkg_locker(readings),
        reboot_refusal=known(values.get("reboot-refused")),
    )


@dataclass(frozen=True)
class Claim:
    """The last run to own the host, or "" if none has. `pid` is its connection's process, if it still owns it."""

    run: str
    pid: str | None


def claim(run: str) -> Question[Claim]:
    """Own the host for as long as this connection lives, unless another run does."""
    probe = Probe("claim", "which run has it", mine=run, controller=os.getpid())

    def parse(readings: Readings) -> Claim:
        answer, other, pid = [*readings.text(probe).split(), "", "", ""][:3]
        return Claim(other, pid if answer == "taken" else None)

    return Question((probe,), parse)

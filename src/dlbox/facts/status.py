"""The least that tells who is using a host, and whether it can be rebooted. Any user can read most of it."""

from contextlib import suppress

import msgspec

from dlbox.facts import holders
from dlbox.facts.activity import ACTIVITY, activity
from dlbox.facts.driver import KERNELS, Driver
from dlbox.facts.gpus import Gpus
from dlbox.facts.smi import SMI, has_hung, parse_smi
from dlbox.health import Health
from dlbox.machine import LoggedChange, Machine, Os, Workload
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable

WORKLOAD = Probe("workload")
RECENT = Probe("recent")
PROBES = (
    *Gpus.probes,
    *(one for one in Driver.probes if one != KERNELS),
    Probe("kernels", ("quick",)),
    WORKLOAD,
    ACTIVITY,
)


def glance(readings: Readings) -> Machine:
    """A machine of which only the cards, the driver and the people's work are known."""
    said = readings.text(SMI)
    return Machine(
        Os("unknown", ""),
        Gpus().parse(readings),
        driver=Driver().parse(readings),
        health=Health(smi_hung=has_hung(said), cards=parse_smi(said).states),
        holders=holders.holders(readings),
        workload=workload(readings),
        activity=activity(readings),
    )


def workload(readings: Readings) -> Workload:
    rows = list(readings.rows(WORKLOAD, 2))
    signs = {kind for kind, _ in rows}
    others = tuple(printable(text) for kind, text in rows if kind == "other")
    return Workload(others, "limited" in signs, "notice" in signs)


def recent(readings: Readings) -> tuple[LoggedChange, ...]:
    """Newest first. A line that is damaged is passed over."""
    found = []
    for line in readings.text(RECENT).split("\n"):
        with suppress(msgspec.DecodeError):
            found.append(msgspec.json.decode(line, type=LoggedChange))
    return tuple(reversed(found))

"""The least that tells who is using a host, and whether it can be rebooted. Any user can read most of it."""

from dlbox.facts import workload
from dlbox.facts.activity import ACTIVITY, activity
from dlbox.facts.driver import KERNELS, KERNELS_AT_A_GLANCE, Driver
from dlbox.facts.gpus import Gpus
from dlbox.facts.holders import holders
from dlbox.facts.holds import HOLDS, holds
from dlbox.facts.smi import smi_report
from dlbox.records.hardware import PASSTHROUGH
from dlbox.records.status import HostStatus
from dlbox.records.usage import Usage
from dlbox.remote.probe import Question, Readings
from dlbox.unknown import Cause, Unknown


def usage(readings: Readings) -> Usage:
    not_asked = Unknown("who is using its folders", Cause.NOT_ASKED)
    parsed = readings.parsed
    return Usage(parsed(holders), parsed(activity), parsed(workload.workload), not_asked, parsed(holds))


def _parse(readings: Readings) -> HostStatus:
    cards = tuple(gpu for gpu in Gpus().parse(readings) if gpu.driver not in PASSTHROUGH)
    return HostStatus(cards, Driver().parse(readings), smi_report(readings), usage(readings))


_DRIVER = tuple(KERNELS_AT_A_GLANCE if one == KERNELS else one for one in Driver.probes)
STATUS = Question((*Gpus.probes, *_DRIVER, *workload.question(seconds=0.2).probes, ACTIVITY, HOLDS), _parse)

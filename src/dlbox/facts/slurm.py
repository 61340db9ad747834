"""How Slurm sees a host that runs slurmd."""

import re

from dlbox.records.people import SlurmNode
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown, Unreadable

SLURM = Probe("slurm", "how Slurm sees it")


def slurm_node(readings: Readings) -> SlurmNode | None:
    text = readings.text(SLURM)
    if not (name := re.search(r"^node\t(.+)$", text, re.MULTILINE)):
        return None
    if not (state := re.search(r"^ *State=(\S+)", text, re.MULTILINE)):
        raise Unreadable(Unknown(SLURM.what, Cause.FAILED, "scontrol gave no state"))
    reason = re.search(r"^ *Reason=(.*?)(?: \[[^\[\n]*\])?$", text, re.MULTILINE)
    jobs = re.findall(r"^job (\S+) (\S+) (.*)$", text, re.MULTILINE)
    return SlurmNode(
        printable(name[1]),
        frozenset(re.findall("[A-Z_]+", state[1])),
        printable(reason[1]) if reason else "",
        tuple(printable(f"Slurm job {number} of {user}") for number, user, _ in jobs),
        max((int(days) + 1 for *_, times in jobs for days in re.findall(r"(\d{1,4})-\d", times)), default=0),
    )

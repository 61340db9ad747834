"""
On a machine with a real GPU: what the live check adds to the one command that reads a host.
As root, with a Python that has dlbox: python benchmarks/live_check.py
"""

import statistics
import subprocess
import time

from dlbox import steps
from dlbox.facts import health
from dlbox.facts.snapshot import snapshot
from dlbox.remote import probe
from dlbox.remote.probe import Readings

RUNS = 15
SNAPSHOT = snapshot(steps.reads(()))
LEFT_OUT = {
    "the whole read": (),
    "without the trial of CUDA": (health.TRIAL,),
    "without the evidence for causes too": (health.TRIAL, *health.PROBES),
}


def seconds(left_out):
    script = probe.command(one for one in SNAPSHOT.probes if one not in left_out)
    start = time.monotonic()
    output = subprocess.check_output(["sh"], input=script, text=True)
    taken = time.monotonic() - start
    if not left_out:
        trial = SNAPSHOT.parse(Readings(probe.answers(output.split("\n"), SNAPSHOT.probes))).trial
        assert trial and trial.cards, f"CUDA did not start here: {trial}"
    return taken


def main():
    rounds = [[seconds(left_out) for left_out in LEFT_OUT.values()] for _ in range(RUNS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, median in zip(LEFT_OUT, medians, strict=True):
        print(f"{name:36} {median:6.3f} s {median / medians[-1]:5.2f}")


if __name__ == "__main__":
    main()

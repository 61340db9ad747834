"""
On a machine with an idle GPU: `dlbox status` with no job, and under one that has forked 320 workers.
Run it as root, with a Python that has torch and dlbox: python benchmarks/status_under_a_job.py
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS, RUNS, WORKERS = 3, 3, 320
JOB = f"""
import os, time, torch
torch.ones(8, device="cuda").sum().item()
for _ in range({WORKERS}):
    if os.fork() == 0:
        break
else:
    print(flush=True)
time.sleep(900)
"""


def status():
    start = time.monotonic()
    output = subprocess.check_output([Path(sys.executable).with_name("dlbox"), "status", "@local", "--json"])
    return time.monotonic() - start, json.loads(output)["hosts"]["@local"]["cards"][0]["jobs"]


def main():
    idle, busy = [], []
    for _ in range(ROUNDS):
        idle += [status() for _ in range(RUNS)]
        with subprocess.Popen([sys.executable, "-c", JOB], stdout=subprocess.PIPE, start_new_session=True) as job:
            job.stdout.readline()
            busy += [status() for _ in range(RUNS)]
            os.killpg(job.pid, signal.SIGKILL)
        while status()[1]:
            time.sleep(1)
    assert all([one["workers"] for one in jobs] == [WORKERS] for _, jobs in busy), busy[0]
    without, under = (statistics.median(seconds for seconds, _ in runs) for runs in (idle, busy))
    print(f"no job {without:.2f} s, {WORKERS} workers {under:.2f} s, ratio {under / without:.2f}")


if __name__ == "__main__":
    main()

"""The recorded snapshot that findings are tested on still matches what a host answers."""

import os

import snapshots
from dlbox.commands.doctor import examine


def lasting(recording):
    """What dlbox makes of it, less what differs from one host to the next, such as free space and a venv's name."""
    machine = (found := examine(snapshots.replay(recording))).machine
    parts = {name: getattr(machine, name) for name in ("os", "gpus", "pcie", "cuda", "cudnn", "driver")}
    venvs = {name: (venv.python, venv.packages) for name, venv in machine.venvs.items()}
    return parts | {"venvs": venvs, "probes": set(recording["answers"]), "codes": [one.code for one in found.findings]}


def test_the_recording_is_current(lab):
    box = lab.provisioned()
    box.run_kernel(box.sh("ls /boot | sed -n s/^vmlinuz-//p"))
    box.write("/proc-cpuinfo", "model name\t: AMD Ryzen 9 7950X 16-Core Processor\nflags\t: sse4_2 avx avx2 fma\n")
    box.mount("--bind", "/proc-cpuinfo", "/proc/cpuinfo")
    today = snapshots.record(box)
    if os.environ.get("DLBOX_RECORD"):
        snapshots.save(today)
    assert lasting(today) == lasting(snapshots.load())

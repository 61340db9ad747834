"""The doctor's trial of CUDA, and `dlbox status`, against the real driver."""

import json
import subprocess
import sys

import pytest

from dlbox import programs
from dlbox.remote import probe
from dlbox.remote.probe import Readings
from installed import BIN, command
from snapshots import SNAPSHOT

pytestmark = pytest.mark.gpu


def smi(query):
    return subprocess.check_output(["nvidia-smi", query, "--format=csv,noheader"], text=True).splitlines()


def problems(setup=":"):
    """The doctor's warnings and errors, by code. What `setup` mounts or exports is seen by that run alone."""
    script = f"{setup}\nexec {BIN}/dlbox doctor @local --json --data dlbox_tensorflow=false"
    done = subprocess.run(["unshare", "--mount", "sh", "-ec", script], stdout=subprocess.PIPE, text=True)
    findings = json.loads(done.stdout)["hosts"]["@local"]["findings"]
    print(*findings, sep="\n")
    # These say that the machine has no network and has not been deployed to, and nothing of its health.
    expected = ("no-network", "repo-disabled", "drift")
    return {one["code"]: one for one in findings if one["severity"] != "info" and one["code"] not in expected}


def test_it_counts_every_card_as_an_ordinary_user():
    output = subprocess.check_output(["sh"], input=probe.command(SNAPSHOT.probes), text=True)
    trial = SNAPSHOT.parse(Readings(probe.answers(output.split("\n"), SNAPSHOT.probes))).trial
    assert (trial.failure, trial.cards) == (None, len(smi("--query-gpu=uuid"))) and trial.user != "root"


def test_it_makes_no_context():
    program = f"{programs.source('cuda_trial')}\nprint('done', flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trial:
        assert b"done\n" in iter(trial.stdout.readline, b"")
        listed = smi("--query-compute-apps=pid")
        trial.communicate(b"\n")
    assert listed == []


def test_a_healthy_host_gets_no_warning_idle_or_busy(job):
    assert problems() == {}
    process = job()
    assert problems() == {} and process.poll() is None


def test_status_names_a_job(job):
    def status():
        print(command("dlbox", "status", "@local").ok().stdout)
        return command("dlbox", "status", "@local", "--json").ok().json["hosts"]["@local"]

    assert status()["cards"][0]["free"]
    process, host = job(), status()
    (seen,) = host["cards"][0]["jobs"]
    assert (seen["pid"], seen["user"]) == (process.pid, "root") and seen["memory_mib"] > 100
    assert not host["safe_to_reboot"] and not host["cards"][0]["free"]


def test_a_stub_in_place_of_the_driver():
    driver = "$(realpath $(/sbin/ldconfig -p | grep -om1 '/.*/libcuda.so.1$'))"
    found = problems(f"mount --bind /usr/local/cuda/lib64/stubs/libcuda.so {driver}")["cuda-fails"]
    assert "cuInit gave 34" in found["message"] and "stub" in found["fix"]


@pytest.mark.parametrize("device", ["nvidiactl", "nvidia-uvm"])
def test_a_device_file_that_only_root_may_open(device, tmp_path):
    copy = tmp_path / device
    found = problems(f"cp -a /dev/{device} {copy}; chmod 600 {copy}; mount --bind {copy} /dev/{device}")
    assert f"may not open /dev/{device}" in found["device-denied"]["message"]

"""The frameworks' workloads, and dlbox-venv, with the real PyTorch and JAX."""

import json
import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from dlbox import paths, programs
from shared import ROOT

pytestmark = pytest.mark.gpu


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture(params=["torch", "jax"])
def name(request):
    return request.param


def test_the_workload_learns_on_the_card(name):
    done = run(sys.executable, ROOT / "src/dlbox/benchmark/train.py", name)
    assert done.returncode == 0, done.stderr
    print(result := json.loads(done.stdout.rpartition("dlbox ")[2]))
    assert result["device"] == "gpu" and result["last_loss"] < 0.8 * result["first_loss"]
    assert bool(result["compiled_step"]) == (name == "torch")


def environment(folder, *patterns):
    """A venv with links to this machine's packages, but for those that match."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/python3*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(entry.match(pattern) for pattern in patterns):
            (site / entry.name).symlink_to(entry)
    return folder


@pytest.fixture
def dlbox_venv(tmp_path, monkeypatch):
    for folder in ("HOME", "LEASES"):
        monkeypatch.setattr(paths, folder, str(tmp_path))
    (tmp_path / "dlbox-venv").write_bytes(programs.user_command({"torch": {}, "jax": {}}))

    def call(*arguments, **variables):
        done = run(sys.executable, tmp_path / "dlbox-venv", *arguments, **variables)
        print(done.stdout, done.stderr)
        return done

    return call


def test_a_users_environment_is_made_and_checked(name, tmp_path, dlbox_venv):
    environment(tmp_path / name, "jax*" if name == "torch" else "torch*")
    start, own = time.monotonic(), tmp_path / "own"
    assert dlbox_venv(name, own).returncode == 0
    print(f"{time.monotonic() - start:.2f} s,", run("du", "-sh", own).stdout)
    done = dlbox_venv("check", own)
    assert done.returncode == 0 and "can use NVIDIA" in done.stdout

    (stubs := tmp_path / "stubs").mkdir()
    (stubs / "libcuda.so.1").symlink_to("/usr/local/cuda/lib64/stubs/libcuda.so")
    driver = Path(run("sh", "-c", "/sbin/ldconfig -p | grep -om1 '/.*/libcuda.so.1$'").stdout).parent
    done = dlbox_venv("check", own, LD_LIBRARY_PATH=f"{stubs}:{driver}")
    assert done.returncode == 1 and f"by {stubs}, on LD_LIBRARY_PATH" in done.stdout
    assert f"export LD_LIBRARY_PATH={driver}\n" in done.stdout


def test_a_build_for_the_cpu_is_named(tmp_path, dlbox_venv):
    done = dlbox_venv("check", environment(tmp_path / "cpu", "torch*", "jax_cuda*", "jax_plugins"))
    assert done.returncode == 1 and "a build for the CPU alone" in done.stdout


def test_a_full_card_is_not_blamed_on_the_environment(name, tmp_path, dlbox_venv, job):
    process = job(0.998)
    done = dlbox_venv("check", environment(tmp_path / "own", "jax*" if name == "torch" else "torch*"))
    assert "other jobs fill or hold a card" in done.stdout and process.poll() is None

"""The frameworks' workloads, and dlbox-venv, with whichever of PyTorch and JAX this machine's Python has."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from dlbox import paths
from dlbox.remote import programs
from lab import ROOT

pytestmark = pytest.mark.gpu
PYTHON = os.environ.get("DLBOX_FRAMEWORKS_PYTHON") or shutil.which("python3", path=os.defpath) or sys.executable


def run(*command, **environment):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture(params=["torch", "jax"])
def name(request):
    if run(PYTHON, "-c", f"import {request.param}").returncode:
        pytest.skip(f"{PYTHON} has no {request.param}; set DLBOX_FRAMEWORKS_PYTHON")
    return request.param


def test_the_workload_learns_on_the_card(name):
    done = run(PYTHON, ROOT / "src/dlbox/benchmark/train.py", name)
    assert done.returncode == 0, done.stderr
    print(result := json.loads(done.stdout.rpartition("dlbox ")[2]))
    assert result["device"] == "gpu" and result["last_loss"] < 0.8 * result["first_loss"]
    assert bool(result["compiled_step"]) == (name == "torch")


def test_a_users_environment_is_made_and_checked(name, tmp_path, monkeypatch):
    shared = tmp_path / name
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", shared], check=True)
    (site := shared / f"lib/python{sysconfig.get_python_version()}/site-packages").rmdir()
    site.symlink_to(run(PYTHON, "-c", f"import {name}; print({name}.__path__[0].rpartition('/')[0])").stdout.strip())
    for folder in ("HOME", "LEASES"):
        monkeypatch.setattr(paths, folder, str(tmp_path))
    (tmp_path / "dlbox-venv").write_bytes(programs.user_command({"torch": {}, "jax": {}}))
    command, own = [sys.executable, tmp_path / "dlbox-venv"], tmp_path / "own"
    assert run(*command, name, own).returncode == 0
    done = run(*command, "check", own)
    assert done.returncode == 0 and "can use NVIDIA" in done.stdout, done

    (stubs := tmp_path / "stubs").mkdir()
    (stubs / "libcuda.so.1").symlink_to("/usr/local/cuda/lib64/stubs/libcuda.so")
    done = run(*command, "check", own, LD_LIBRARY_PATH=f"{stubs}:{os.environ.get('LD_LIBRARY_PATH', '')}")
    assert done.returncode == 1 and f"{stubs}, on LD_LIBRARY_PATH" in done.stdout, done

"""The frameworks' workloads, and dlbox-venv, with the real PyTorch and JAX."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

import cuda_extension
from dlbox import paths, programs, settings
from dlbox.plan import wheels
from dlbox.plan.cards import Cards
from dlbox.records.hardware import Gpu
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
def dlbox_venv(tmp_path):
    """The program as a deploy would write it for this card, with its shared venvs in the test's folder."""
    capability, driver = run(
        "nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"
    ).stdout.split(", ")
    cards = Cards([Gpu(None, None, "card", compute_capability=capability)], settings.load({}))
    (libraries := tmp_path / "libraries.zip").write_bytes(programs.user_libraries())
    places = {
        "home": str(tmp_path),
        "leases": str(tmp_path),
        "libraries": str(libraries),
        "default_toolkit": paths.CUDA,
    }
    tools = {"uv": str(Path(sys.executable).with_name("uv")), "micromamba": ""}
    mirrors = dict.fromkeys(("pip_index", "torch_mirror", "conda_channel", "proxy"))
    host = places | mirrors | {"tools": tools} | wheels.table(cards, int(driver.partition(".")[0]))
    (tmp_path / "dlbox-venv").write_bytes(programs.user_command(host))

    def call(*arguments, **variables):
        done = run(sys.executable, tmp_path / "dlbox-venv", *arguments, **variables)
        print(done.stdout, done.stderr)
        return done

    return call


def test_a_users_environment_is_made_and_checked(name, tmp_path, dlbox_venv):
    environment(tmp_path / name, "jax*" if name == "torch" else "torch*")
    start, own = time.monotonic(), tmp_path / "own"
    assert dlbox_venv(name, own, "--no-check").returncode == 0
    print(f"{time.monotonic() - start:.2f} s,", run("du", "-sh", own).stdout)
    done = dlbox_venv("check", own)
    assert done.returncode == 0 and "can use NVIDIA" in done.stdout

    (stubs := tmp_path / "stubs").mkdir()
    (stubs / "libcuda.so.1").symlink_to("/usr/local/cuda/lib64/stubs/libcuda.so")
    driver = Path(run("sh", "-c", "/sbin/ldconfig -p | grep -om1 '/.*/libcuda.so.1$'").stdout).parent
    done = dlbox_venv("check", own, LD_LIBRARY_PATH=f"{stubs}:{driver}")
    assert done.returncode == 1 and f"by {stubs}, on LD_LIBRARY_PATH" in done.stdout
    assert f"export LD_LIBRARY_PATH={driver}\n" in done.stdout


def test_an_extension_builds_and_runs(tmp_path, dlbox_venv):
    """With no network, name a folder of wheels for setuptools, wheel, ninja and psutil in UV_FIND_LINKS."""
    environment(tmp_path / "torch", "jax*")
    for name, text in cuda_extension.FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    done = dlbox_venv("torch", tmp_path / "ops", own := tmp_path / "own")
    assert done.returncode == 0 and "is sound" in done.stdout
    code = "import torch, twice; torch.ops.paper.twice(x := torch.arange(3.0, device='cuda')); print(x.tolist())"
    assert run(own / "bin/python", "-c", code).stdout == "[0.0, 2.0, 4.0]\n"


def test_a_large_real_environment_raises_no_false_alarm(dlbox_venv):
    done = dlbox_venv("check", sys.prefix)
    assert done.returncode == 0 and "To mend it" not in done.stdout


def test_a_lost_library_and_a_toolkit_that_is_gone_are_named(tmp_path, dlbox_venv):
    own = environment(tmp_path / "own", "jax*")
    assert "CUDA_HOME names /usr/local/cuda-11.1" in dlbox_venv("check", own, CUDA_HOME="/usr/local/cuda-11.1").stdout
    (site,) = own.glob("lib/python3*/site-packages")
    real = (site / "torchvision").resolve()
    (site / "torchvision").unlink()
    shutil.copytree(real, site / "torchvision", ignore=shutil.ignore_patterns("_C*.so"))
    assert "has lost its library" in dlbox_venv("check", own).stdout


def test_a_build_for_the_cpu_is_named(tmp_path, dlbox_venv):
    done = dlbox_venv("check", environment(tmp_path / "cpu", "torch*", "jax_cuda*", "jax_plugins"))
    assert done.returncode == 1 and "a build for the CPU alone" in done.stdout


def test_a_full_card_is_not_blamed_on_the_environment(name, tmp_path, dlbox_venv, job):
    process = job(0.998)
    done = dlbox_venv("check", environment(tmp_path / "own", "jax*" if name == "torch" else "torch*"))
    assert "other jobs fill or hold a card" in done.stdout and process.poll() is None

"""
Each fault is planted on the real card, and `dlbox bench` must name it. With DLBOX_RECORD set to a folder, the
results are written there: tests/recorded holds them, for the tests that run without a GPU.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from installed import command

pytestmark = pytest.mark.gpu

THRUST = """
#include <thrust/device_vector.h>
#include <thrust/sort.h>
int main() { thrust::device_vector<int> v(1000, 1); thrust::sort(v.begin(), v.end()); return v[0] != 1; }
"""


def bench(name, *arguments):
    run = command("dlbox", "bench", "@local", "--json", *arguments)
    host = run.json["hosts"]["@local"]
    print(name, host["verdict"], host["reason"], *host["findings"], sep="\n  ")
    if folder := os.environ.get("DLBOX_RECORD"):
        Path(folder, f"{name}.json").write_text(json.dumps(host["result"]) + "\n")
    return run.status, [finding["code"] for finding in host["findings"]]


@contextmanager
def planted(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.rename(f"{path}.aside") if path.exists() else None
    path.write_text(text)
    try:
        yield
    finally:
        path.unlink()
        if aside:
            aside.rename(path)


@pytest.fixture(scope="module", autouse=True)
def deployed(disposable):
    for playbook in ("cudnn", "loader"):
        command("pyinfra", "-y", "--data", "dlbox_tensorflow=false", "@local", f"deploys/{playbook}.py").ok()


@pytest.fixture
def pytorch():
    """The venv that runs these tests has PyTorch, and stands where dlbox would have put one."""
    link = Path("/opt/dlbox/torch")
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(sys.prefix)
    yield Path(f"{sys.prefix}/lib/python3.{sys.version_info.minor}/site-packages")
    link.unlink()


def build(folder, target):
    (folder / "sort.cu").write_text(THRUST)
    subprocess.run(["/usr/local/cuda/bin/nvcc", f"-gencode={target}", "sort.cu", "-o", "sort"], cwd=folder, check=True)
    return str(folder / "sort")


def test_a_healthy_card_passes(pytorch):
    assert bench("healthy", "--soak", "0.2") == (0, [])


def test_a_binary_with_only_ptx(tmp_path):
    assert bench("ptx-only", "--program", build(tmp_path, "arch=compute_75,code=compute_75")) == (0, ["ptx-only"])


def test_a_binary_with_no_code_for_the_card(tmp_path):
    assert bench("no-code", "--program", build(tmp_path, "arch=compute_75,code=sm_75")) == (1, ["no-gpu-code"])


def test_a_stub_first_on_the_path(tmp_path):
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs/libcuda.so.1").symlink_to("/usr/local/cuda/lib64/stubs/libcuda.so")
    with planted(Path.home() / ".bash_profile", f"export LD_LIBRARY_PATH={tmp_path}/stubs\n"):
        assert bench("stub") == (1, ["stub-library"])


def test_cudnn_headers_of_another_version():
    macros = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0\n"
    with planted("/usr/local/cuda/include/cudnn_version.h", macros):
        assert bench("cudnn-mismatch") == (1, ["cudnn-mismatch"])


def test_a_framework_with_the_gpu_hidden(pytorch):
    hide = "import os, sys; 'train.py' in sys.orig_argv[1] and os.environ.update(CUDA_VISIBLE_DEVICES='')\n"
    with planted(pytorch / "hide.pth", hide):
        assert bench("gpu-hidden") == (1, ["cpu-fallback"])


def test_a_busy_card_is_left_alone(job):
    process = job()
    assert bench("busy") == (1, ["gpu-not-measured"])
    assert process.poll() is None


def test_the_deploy_step_runs_once(tmp_path):
    playbook = tmp_path / "verify.py"
    # dl_box's own last step, without those before it, which would change the driver.
    playbook.write_text("from dlbox.deploys import add, steps\nadd('verify', [steps.benchmark.IF_UNPROVEN], {})\n")
    runs = [
        command("pyinfra", "--json", "-y", "--data", "dlbox_tensorflow=false", "@local", playbook).ok() for _ in "12"
    ]
    print(runs[0].log)
    assert [len(run.changed) for run in runs] == [1, 0]
    assert all("Benchmark    verified" in run.log for run in runs)

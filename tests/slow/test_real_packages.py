"""Debian's real driver and toolkit, NVIDIA's real cuDNN wheel, and real TensorFlow."""

import json

import pytest

from lab import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
#include <cstdio>
#include <cudnn.h>
__global__ void kernel() {}
int main() { std::printf("%d %zu\\n", CUDNN_VERSION, cudnnGetVersion()); }
"""


@pytest.mark.parametrize(
    ("release", "hardware", "driver", "cuda"),
    [("debian13", "x99-4x1080", "550.", "12.4"), ("debian12", "titanv-1060", "535.", "11.8")],
)
def test_the_whole_stack(lab, release, hardware, driver, cuda):
    box = lab.bare(hardware, release, kernel=True, cuda_repo=False)
    before = box.disk()
    assert len(lab.deploy(box, flags=["--dry"]).ok().changed) >= 6
    assert box.disk() == before
    lab.converge(box)

    kernel = lab.fact(box, "facts.Driver")["kernels"][-1]
    assert kernel["module"]["version"].startswith(driver) and kernel["initramfs_blacklist"]
    assert f"release {cuda}" in box.host.check_output("bash -lc 'nvcc --version'")

    box.write("/tmp/check.cu", PROGRAM)
    built = box.host.check_output("/usr/local/cuda/bin/nvcc /tmp/check.cu -lcudnn -o ~/check && env -i ~/check")
    assert built == "91002 91002"

    code = "import tensorflow as tf; print(float(tf.reduce_sum(tf.ones((3, 3)) @ tf.ones((3, 3)))))"
    assert box.host.check_output("tensorflow-python -c %s", code) == "27.0"
    assert "9.10.2.21" in box.host.check_output("tensorflow-python -m pip show nvidia-cudnn-cu12")

    # The benchmark's workload, which finds no GPU here and must say so.
    box.write("/tmp/train.py", (ROOT / "src/dlbox/benchmark/train.py").read_text())
    trained = json.loads(box.host.check_output("tensorflow-python /tmp/train.py tensorflow").rpartition("dlbox ")[2])
    print(trained)
    assert trained["device"] == "cpu" and trained["last_loss"] < trained["first_loss"] / 2


def test_debian_12s_open_module_despite_its_mismatched_versions(lab):
    box = lab.bare("rtx4090", "debian12", kernel=True, cuda_repo=False, driver_module="open")
    lab.converge(box, playbook="driver")
    driver = lab.fact(box, "facts.Driver")
    assert driver["kernels"][-1]["module"]["flavour"] == "open"
    assert driver["on_disk"] == driver["library"]

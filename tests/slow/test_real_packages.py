"""Debian's real driver and toolkit, NVIDIA's real cuDNN wheel, and real TensorFlow."""

import json
import os
import subprocess

import pytest

from dlbox.sandbox.host import Sandbox
from installed import REPOSITORY
from shared import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
#include <cstdio>
#include <cudnn.h>
__global__ void kernel() {}
int main() { std::printf("%d %zu\\n", CUDNN_VERSION, cudnnGetVersion()); }
"""


def check_the_stack(lab, box, driver, cuda):
    state = lab.fact(box, "facts.Driver")
    kernel = state["kernels"][-1]
    assert kernel["module"]["version"] == state["library"] and kernel["initramfs_blacklist"]
    assert state["library"].startswith(driver)
    assert f"release {cuda}" in box.host.check_output("bash -lc 'nvcc --version'")

    box.write("/tmp/check.cu", PROGRAM)
    built = box.host.check_output("/usr/local/cuda/bin/nvcc /tmp/check.cu -lcudnn -o ~/check && env -i ~/check")
    assert built == "91002 91002"

    code = "import tensorflow as tf; print(float(tf.reduce_sum(tf.ones((3, 3)) @ tf.ones((3, 3)))))"
    assert box.host.check_output("tensorflow-python -c %s", code) == "27.0"
    assert "9.10.2.21" in box.host.check_output("tensorflow-python -m pip show nvidia-cudnn-cu12")
    assert [code for code, one in lab.doctor(box).items() if one["severity"] != "info"] == ["reboot-needed"]


def test_debian_13(lab):
    box = lab.bare("x99-4x1080", "debian13", kernel=True, cuda_repo=False)
    before = box.disk()
    assert "add nvidia-kernel-dkms 550." in lab.deploy(box, flags=["--dry"]).ok().log
    assert box.disk() == before
    lab.converge(box)
    check_the_stack(lab, box, "550.", "12.4")

    # The benchmark's workload, which finds no GPU here and must say so.
    box.write("/tmp/train.py", (ROOT / "src/dlbox/benchmark/train.py").read_text())
    trained = json.loads(box.host.check_output("tensorflow-python /tmp/train.py tensorflow").rpartition("dlbox ")[2])
    print(trained)
    assert trained["device"] == "cpu" and trained["last_loss"] < trained["first_loss"] / 2


def test_make_deploy_in_a_fresh_clone(lab):
    subprocess.run(["git", "clone", "-q", REPOSITORY, clone := lab.folder / "clone"], check=True)
    lab.sandboxes.append(Sandbox("devbox"))
    options = {"cwd": clone, "env": os.environ | {"PYTHONPATH": ""}, "stdin": subprocess.DEVNULL, "text": True}
    for outcome in ("devbox: changed", "devbox: not changed"):
        done = subprocess.run(["make", "deploy"], capture_output=True, **options)
        assert done.returncode == 0 and outcome in done.stderr, done.stderr


def test_debian_12_is_upgraded_to_13_and_its_new_kernel_comes_without_headers(lab):
    box = lab.bare("titanv-1060", "debian12", kernel=True, cuda_repo=False)
    lab.converge(box)
    check_the_stack(lab, box, "535.", "11.8")

    box.apt("remove 'linux-headers-*'")
    box.sh("sed -i s/bookworm/trixie/ /etc/apt/sources.list /etc/apt/sources.list.d/*; apt-get -qq update")
    box.apt("-o Dpkg::Options::=--force-confold --no-install-recommends dist-upgrade")
    box.sandbox.stop()  # the sandbox has no init to restart sshd
    box.sandbox.start(tied=True)
    found = lab.doctor(box)
    print(found)
    assert "The next boot will have no driver" in found["next-boot-no-driver"]["message"]
    print(lab.converge(box).log)
    check_the_stack(lab, box, "550.", "12.4")


def test_a_driver_that_really_does_not_compile_is_undone(lab):
    """Debian 12's open module is a release behind its proprietary one, and too old for its own newest kernel."""
    box = lab.bare("rtx4090", "debian12", kernel=True, cuda_repo=False, driver_module="open")
    before = box.packages()
    run = lab.deploy(box, playbook="driver")
    assert run.status == 1 and "error: too few arguments to function 'pci_resize_resource'" in run.log
    assert "The host has the packages that it had before" in run.log, run.log
    assert box.packages() == before and box.sh("dpkg --audit; grep -rl nouveau /etc/modprobe.d || true") == ""


def test_a_change_of_cudnn_is_undone(lab):
    box = lab.bare("rtx4090", "debian13", kernel=True, tensorflow=False, cudnn="9.10")
    lab.deploy(box).ok()
    box.write("/tmp/check.cu", PROGRAM)
    box.host.check_output("/usr/local/cuda/bin/nvcc /tmp/check.cu -lcudnn -o ~/check")

    def seen():
        return box.host.check_output("env -i ~/check").split()[1], box.state()

    before = seen()
    lab.deploy(box, cudnn="9.8").ok()
    assert seen()[0].startswith("908")
    lab.deploy(box, playbook="undo").ok()
    assert seen() == before


def test_a_change_of_driver_is_undone(lab):
    box = lab.bare("rtx4090", "debian13", kernel=True, tensorflow=False)
    lab.deploy(box, playbook="driver").ok()

    def seen():
        state = lab.fact(box, "facts.Driver")
        return state["library"][:3], state["kernels"][-1]["module"]["version"][:3], box.state()

    before = seen()
    lab.deploy(box, playbook="driver", driver=535).ok()
    assert (before[:2], seen()[:2]) == (("550", "550"), ("535", "535"))
    lab.deploy(box, playbook="undo").ok()
    assert seen() == before

"""Each release's flags, against a Bazel that fails where TensorFlow's rules do."""

import subprocess
import sys

import pytest

from dlbox import plan, settings
from dlbox.machine import Gpu, Machine, Os
from dlbox.plan import recipe
from dlbox.remote import gpu_code
from standins import tensorflow

OLD_RC = "build:cuda --flags\nbuild:cuda_wheel --flags\n"


def flags_for(version, card):
    machine = Machine(Os("ubuntu", "24.04"), (Gpu(None, "10de:0000", compute_capability=card),))
    asked = settings.load({"dlbox_tensorflow": version, "dlbox_tensorflow_from": "source"})
    build = plan.choose(machine, asked).tensorflow.build
    return recipe.recipe(build, build.need, "/usr/local/cuda", "python", 1).flags


def bazel(folder, rc, flags):
    (folder / "bazel").write_text(tensorflow.BAZEL)
    for name, text in (tensorflow.SOURCE | {".bazelrc": rc}).items():
        (folder / name).write_text(text)
    command = [sys.executable, "bazel", "--bazelrc=.bazelrc", "build", *flags, "//tensorflow/tools/pip_package:wheel"]
    done = subprocess.run(command, cwd=folder, env={"CC_OPT_FLAGS": ""}, capture_output=True, text=True)
    if not done.returncode:
        subprocess.run([sys.executable, "-m", "zipfile", "-e", *folder.rglob("*.whl"), folder / "site"], check=True)
        (folder / "site/tensorflow/libkernels.so").rename(folder / "site/kernels.o")
    return done.stderr


@pytest.mark.parametrize(
    ("version", "card"), [("2.18", "8.9"), ("2.19", "6.1"), *((f"2.{n}", "12.0") for n in (20, 21, 22))]
)
def test_every_release_gets_native_code_from_nvcc(tmp_path, version, card):
    rc = OLD_RC if version < "2.20" else tensorflow.SOURCE[".bazelrc"]
    assert bazel(tmp_path, rc, flags_for(version, card)) == ""
    gpu_code.main(f"{tmp_path}/site", card)


def test_flags_that_cannot_work_are_rejected(tmp_path):
    rc, right = tensorflow.SOURCE[".bazelrc"], flags_for("2.22", "12.0")
    assert "unrecognized command-line option" in bazel(tmp_path, rc, ["--config=clang_local", *right])
    assert "'cuda_nvcc' is not defined" in bazel(tmp_path, OLD_RC, right)
    assert bazel(tmp_path, rc, [flag.replace("sm_120,", "") for flag in right]) == ""
    with pytest.raises(SystemExit, match="only 1 of 4 kernels"):
        gpu_code.main(f"{tmp_path}/site", "12.0")

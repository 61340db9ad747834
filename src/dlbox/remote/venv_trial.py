"""
What `dlbox-venv check` runs in the environment's own Python. Each finding is printed as soon as it is known, since
the next call may crash.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import sys
from importlib import metadata
from importlib.util import find_spec


def say(**found: object) -> None:
    print(f"\ndlbox {json.dumps(found)}", flush=True)


def installed(pattern: str) -> dict[str, str]:
    named = ((str(one.metadata["Name"]).lower().replace("_", "-"), one.version) for one in metadata.distributions())
    return {name: version for name, version in named if re.fullmatch(pattern, name)}


def cards() -> None:
    cuda, number, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), []

    def read(function: str, *arguments: int) -> int:
        getattr(cuda, function)(ctypes.byref(number), *arguments)
        return number.value

    if status := cuda.cuInit(0):
        sys.exit(f"cuInit gave {status}")
    for index in range(read("cuDeviceGetCount")):
        cuda.cuDeviceGetName(name := ctypes.create_string_buffer(100), 100, index)
        sm = 10 * read("cuDeviceGetAttribute", 75, index) + read("cuDeviceGetAttribute", 76, index)
        found.append({"name": name.value.decode(), "sm": sm})
    parts = {"torch": "torch", "tensorflow": "tensorflow(-cpu|-gpu)?", "jax": r"jax|jaxlib|jax-cuda\d+-(plugin|pjrt)"}
    say(
        cards=found,
        cuda=read("cuDriverGetVersion") // 1000,
        python="{}.{}".format(*sys.version_info),
        pip=bool(find_spec("pip")),
        frameworks={name: sorted(installed(pattern)) or [name] for name, pattern in parts.items() if find_spec(name)},
    )


def describe(version: str, cuda: object, code: object = "") -> None:
    cudnn = [[int(part) for part in one.split(".")[:2]] for one in installed(r"nvidia-cudnn-cu\d+").values()]
    say(
        version=version,
        cuda=int(str(cuda or 0).partition(".")[0]),
        code=[int(sm) for sm in re.findall(r"(?:sm|compute)_(\d+)", str(code))],
        cudnn=max(cudnn, default=[0]),
    )


def torch() -> None:
    import torch

    describe(torch.__version__, torch.version.cuda, torch.version.cuda and torch._C._cuda_getArchFlags())
    torch.cuda.init()
    for index in range(torch.cuda.device_count()):
        x = torch.ones(8, 8, 8, 8, device=f"cuda:{index}")
        assert float((torch.nn.functional.conv2d(x, x)[..., 0, 0] @ x[0, 0]).sum()) == 8**6, "a wrong result"


def tensorflow() -> None:
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    import tensorflow as tf

    built = tf.sysconfig.get_build_info()
    describe(tf.__version__, built.get("cuda_version"), built.get("cuda_compute_capabilities", ""))
    tf.config.set_soft_device_placement(False)
    gpus = tf.config.list_logical_devices("GPU")
    assert gpus, "it finds no card, so some of its CUDA libraries are missing"
    for gpu in gpus:
        with tf.device(gpu.name):
            x = tf.abs(tf.ones((8, 8, 8, 8)))
            compiled = tf.function(lambda x: tf.reduce_sum(tf.nn.conv2d(x, x, 1, "VALID")), jit_compile=True)
            assert float(compiled(x)) == 8**5, "a wrong result"


def jax() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    describe(jax.__version__, max((name[8:10] for name in installed(r"jax-cuda\d+-plugin")), default=0))
    for gpu in jax.devices("gpu"):
        with jax.default_device(gpu):
            x = jax.numpy.ones((8, 8, 8, 8))
            assert float((jax.lax.conv(x, x, (1, 1), "VALID")[..., 0, 0] @ x[0, 0]).sum()) == 8**6, "a wrong result"


if __name__ == "__main__":
    {"cards": cards, "torch": torch, "tensorflow": tensorflow, "jax": jax}[sys.argv[1]]()

"""
What `dlbox-venv check` runs in the environment's own Python. Each finding is printed as soon as it is known, since
the next call may crash. It keeps to Python 3.6, which old environments have.
"""

import ctypes
import glob
import json
import os
import re
import sys
from importlib.util import find_spec

_OUT_OF_MEMORY, _UNAVAILABLE = 2, 46
_ROOM = 2**30


def say(**found: object) -> None:
    print(f"\ndlbox {json.dumps(found)}", flush=True)


def installed(pattern: str) -> "dict[str, str]":
    """The version of each installed package whose name matches. The first on sys.path wins."""
    records = (record for folder in sys.path for record in glob.glob(f"{glob.escape(folder)}/*-*.*-info"))
    parts = (os.path.basename(record).rpartition(".")[0].split("-") for record in records)
    named = ((name.lower().replace("_", "-"), version) for name, version, *_ in filter(lambda one: one[1:], parts))
    return {name: version for name, version in reversed(list(named)) if re.fullmatch(pattern, name)}


def contents() -> None:
    parts = {
        "torch": "torch(vision|audio)?",
        "tensorflow": "tensorflow(-cpu|-gpu)?",
        "jax": r"jax|jaxlib|jax-cuda\d+-(plugin|pjrt)",
        "cupy": "cupy.*",
    }
    say(
        python="{}.{}".format(*sys.version_info),
        pip=bool(find_spec("pip")),
        path=[folder for folder in sys.path if folder and os.path.isdir(folder)],
        variables={name: os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CC")},
        frameworks={name: sorted(installed(pattern)) or [name] for name, pattern in parts.items() if find_spec(name)},
    )


def cards() -> None:
    """Say each card's name and compute capability, and the driver's major version of CUDA."""
    cuda, number, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), []

    def read(function: str, *arguments: int) -> int:
        getattr(cuda, function)(ctypes.byref(number), *arguments)
        return number.value

    status = cuda.cuInit(0)
    if status:
        sys.exit(f"cuInit gave {status}")
    for index in range(read("cuDeviceGetCount")):
        name = ctypes.create_string_buffer(100)
        cuda.cuDeviceGetName(name, 100, index)
        sm = 10 * read("cuDeviceGetAttribute", 75, index) + read("cuDeviceGetAttribute", 76, index)
        found.append({"name": name.value.decode(), "sm": sm})
    say(cards=found, cuda=read("cuDriverGetVersion") // 1000)


def room() -> None:
    """Say whether any card is nearly full. Each framework fails on one in its own words, and few speak of memory."""
    cuda, count, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    cuda.cuInit(0)
    cuda.cuDeviceGetCount(ctypes.byref(count))
    for index in range(count.value):
        status = cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), index) or cuda.cuCtxSetCurrent(context)
        status = status or cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        if status in (_OUT_OF_MEMORY, _UNAVAILABLE) or free.value < min(_ROOM, total.value / 2):
            say(full=True)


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

    describe(torch.__version__, torch.version.cuda, getattr(torch._C, "_cuda_getArchFlags", str)())
    if find_spec("numpy") and hasattr(torch, "from_numpy"):
        torch.ones(1).numpy()
    torch.cuda.init()
    for index in range(torch.cuda.device_count()):
        x = torch.ones(8, 8, 8, 8, device=f"cuda:{index}")
        assert float((torch.nn.functional.conv2d(x, x)[..., 0, 0] @ x[0, 0]).sum()) == 8**6, "a wrong result"


def tensorflow() -> None:
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    import tensorflow as tf

    if [int(part) for part in tf.__version__.split(".")[:2]] < [2, 5]:
        say(version=tf.__version__, too_old="2.5")
        sys.exit(1)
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


def cupy() -> None:
    import cupy

    describe(cupy.__version__, cupy.cuda.runtime.runtimeGetVersion() // 1000)
    for index in range(cupy.cuda.runtime.getDeviceCount()):
        with cupy.cuda.Device(index):
            x = cupy.ones((8, 8), dtype="float32")
            assert float((x @ x + 1).sum()) == 9 * 8**2, "a wrong result"


if __name__ == "__main__":
    try:
        {one.__name__: one for one in (contents, cards, room, torch, tensorflow, jax, cupy)}[sys.argv[1]]()
    except Exception as error:
        # PyTorch's errors end in several lines of general advice.
        first = str(error).strip().partition("\n")[0]
        say(error=f"{type(error).__name__}: {first}"[:300])
        sys.exit(1)

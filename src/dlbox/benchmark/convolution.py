"""One convolution with the host's cuDNN, checked against plain arithmetic."""

from __future__ import annotations

import itertools
import random
import re
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

from dlbox.benchmark import Failure, Result, data
from dlbox.benchmark.cuda import Device, Library

_BATCH, _CHANNELS, _SIDE, _FILTERS, _KERNEL = 8, 16, 28, 32, 3
_OUT = _SIDE - _KERNEL + 1
_NCHW = _FLOAT = 0
_CROSS_CORRELATION = _IMPLICIT_PRECOMP_GEMM = 1
# cuDNN may use TF32 for this.
_TOLERANCE = 1e-2


class Cudnn(Library):
    def describe(self, status: int) -> str:
        self.raw.cudnnGetErrorString.restype = c_char_p
        return str(self.raw.cudnnGetErrorString(status).decode())

    def version(self) -> str:
        parts = [c_int() for _ in range(3)]
        for index, part in enumerate(parts):
            self("cudnnGetProperty", index, byref(part))
        return ".".join(str(part.value) for part in parts)


def header_version(cuda_home: str) -> str | None:
    for name in ("cudnn_version.h", "cudnn.h"):
        path = Path(cuda_home, "include", name)
        text = path.read_text(errors="replace") if path.exists() else ""
        macros = dict(re.findall(r"#\s*define\s+CUDNN_(MAJOR|MINOR|PATCHLEVEL)\s+(\d+)", text))
        if len(macros) == 3:
            return "{MAJOR}.{MINOR}.{PATCHLEVEL}".format(**macros)
    return None


def load(cuda_home: str) -> Cudnn:
    """Load the cuDNN of the headers' major version, as a program built here would ask for, or else any."""
    major = (header_version(cuda_home) or "9").partition(".")[0]
    return Cudnn(*(f"libcudnn.so.{number}" for number in (major, 9, 8, 7)))


def measure(device: Device, cuda_home: str) -> Result:
    cudnn = load(cuda_home)
    result = {"header": header_version(cuda_home), "loaded": cudnn.version(), "library": cudnn.path}
    try:
        return {**result, "error": _convolve(device, cudnn)}
    except Failure as failure:
        return {**result, "failed": str(failure)}


def _convolve(device: Device, cudnn: Cudnn) -> float:
    handle = cudnn.create("cudnnCreate")
    x, y = (cudnn.create("cudnnCreateTensorDescriptor") for _ in range(2))
    w, operation = cudnn.create("cudnnCreateFilterDescriptor"), cudnn.create("cudnnCreateConvolutionDescriptor")
    cudnn("cudnnSetTensor4dDescriptor", x, _NCHW, _FLOAT, _BATCH, _CHANNELS, _SIDE, _SIDE)
    cudnn("cudnnSetTensor4dDescriptor", y, _NCHW, _FLOAT, _BATCH, _FILTERS, _OUT, _OUT)
    cudnn("cudnnSetFilter4dDescriptor", w, _FLOAT, _NCHW, _FILTERS, _CHANNELS, _KERNEL, _KERNEL)
    cudnn("cudnnSetConvolution2dDescriptor", operation, 0, 0, 1, 1, 1, 1, _CROSS_CORRELATION, _FLOAT)
    needed = c_size_t()
    cudnn("cudnnGetConvolutionForwardWorkspaceSize", handle, x, w, operation, y, _IMPLICIT_PRECOMP_GEMM, byref(needed))

    sizes = (4 * _BATCH * _CHANNELS * _SIDE**2, 4 * _FILTERS * _CHANNELS * _KERNEL**2, 4 * _BATCH * _FILTERS * _OUT**2)
    images, filters, output, workspace = (device.allocate(size) for size in (*sizes, needed.value + 1))
    device.fill(images, sizes[0], data.numbers("fp32", 0)[0])
    device.fill(filters, sizes[1], data.numbers("fp32", 1)[0])
    device.poison(output, sizes[2])
    cudnn(
        "cudnnConvolutionForward",
        *(handle, byref(c_float(1)), x, c_void_p(images), w, c_void_p(filters), operation),
        *(_IMPLICIT_PRECOMP_GEMM, c_void_p(workspace), needed, byref(c_float(0)), y, c_void_p(output)),
    )
    return _check(data.decode("fp32", device.read(output, sizes[2])))


def _check(output: tuple[float, ...]) -> float:
    images, filters = data.numbers("fp32", 0)[1], data.numbers("fp32", 1)[1]
    taps = list(itertools.product(range(_CHANNELS), range(_KERNEL), range(_KERNEL)))
    if any(value != value for value in output):
        raise Failure("wrong result: part of the output was never written")
    worst = 0.0
    for place in (0, len(output) - 1, *random.sample(range(len(output)), 64)):
        plane, pixel = divmod(place, _OUT**2)
        (image, which), (row, column) = divmod(plane, _FILTERS), divmod(pixel, _OUT)
        expected = sum(
            images[(((image * _CHANNELS + channel) * _SIDE + row + down) * _SIDE + column + right) % data.PERIOD]
            * filters[which * len(taps) + tap]
            for tap, (channel, down, right) in enumerate(taps)
        )
        worst = max(worst, abs(output[place] - expected) / len(taps) ** 0.5)
        if worst > _TOLERANCE:
            raise Failure(f"wrong result: output {place} is {output[place]:.6g}, not {expected:.6g}")
    return worst

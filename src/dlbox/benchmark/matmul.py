"""Matrix products with the host's cuBLAS."""

from __future__ import annotations

import math
import operator
import random
from ctypes import byref, c_float, c_size_t, c_void_p
from functools import cached_property
from typing import Callable, NamedTuple

from dlbox.benchmark import Failure, Result, data
from dlbox.benchmark.cuda import Device, Library
from dlbox.benchmark.integrity import Scanner


class Precision(NamedTuple):
    stored_as: str
    width: int
    data_type: int
    compute_type: int
    first_capability: tuple[int, int]
    # The largest error allowed, as a share of a typical element of the product.
    tolerance: float


# All accumulate in FP32, as training does.
PRECISIONS = {
    "fp32": Precision("fp32", 4, 0, 68, (0, 0), 1e-4),
    "tf32": Precision("fp32", 4, 0, 77, (8, 0), 1e-2),
    "fp16": Precision("fp16", 2, 2, 68, (7, 0), 1e-2),
    "bf16": Precision("bf16", 2, 14, 68, (8, 0), 4e-2),
}
_WORKSPACE = 32 << 20  # what cuBLAS asks for on Hopper
_STATUS = {1: "NOT_INITIALIZED", 3: "ALLOC_FAILED", 8: "ARCH_MISMATCH", 13: "EXECUTION_FAILED", 15: "NOT_SUPPORTED"}


class Cublas(Library):
    def describe(self, status: int) -> str:
        return f"CUBLAS_STATUS_{_STATUS.get(status, status)}"


def precisions(capability: tuple[int, int]) -> list[str]:
    # Of the cards before Volta, only the P100 has fast FP16.
    return [n for n, p in PRECISIONS.items() if capability >= p.first_capability or (n, capability) == ("fp16", (6, 0))]


class Matmul:
    def __init__(self, device: Device, cuda_major: int, most: int = 8192) -> None:
        self.device, self.cuda_major = device, cuda_major
        self.blas = Cublas(f"libcublas.so.{cuda_major}")
        self.handle = self.blas.create("cublasCreate_v2")
        if hasattr(self.blas.raw, "cublasSetWorkspace_v2") and device.capability >= (9, 0):
            self.blas("cublasSetWorkspace_v2", self.handle, c_void_p(device.allocate(_WORKSPACE)), c_size_t(_WORKSPACE))
        # A small card is full at 4096, and would spend seconds on 8192.
        most = most if device.attributes["sms"] >= 60 else min(most, 4096)
        elements = device.fitting(8, 4 * most * most) // 4
        self.size: int = 1 << (elements.bit_length() - 1) // 2
        self.a, self.b, self.c = (device.allocate(4 * self.size**2) for _ in range(3))
        self.teraflop = 2 * self.size**3 / 1e12

    def prepare(self, name: str) -> Callable[[], None]:
        """Fill the matrices, and give the call that queues one product."""
        precision, n = PRECISIONS[name], self.size
        for stream, address in enumerate((self.a, self.b)):
            self.device.fill(address, precision.width * n * n, data.numbers(precision.stored_as, stream)[0])
        self.device.poison(self.c, precision.width * n * n)
        one, zero = byref(c_float(1)), byref(c_float(0))
        a, b, c, kind = c_void_p(self.a), c_void_p(self.b), c_void_p(self.c), precision.data_type
        # The first matrix is transposed: this is the layout of a linear layer's forward pass.
        shape = (self.handle, 1, 0, n, n, n)
        if name == "fp32":
            return lambda: self.blas("cublasSgemm_v2", *shape, one, a, n, b, n, zero, c, n)
        # Before CUDA 11 the compute type was a data type, and tensor cores had to be asked for.
        mode = (precision.compute_type, -1) if self.cuda_major >= 11 else (0, 99)
        return lambda: self.blas("cublasGemmEx", *shape, one, a, kind, n, b, kind, n, zero, c, kind, n, *mode)

    def measure(self, name: str) -> Result:
        # Tensor cores get a rest before each burst, since they alone reach the power cap this quickly.
        seconds = self.device.time(self.prepare(name), rest=0 if name == "fp32" else 0.04)
        return {
            "rate": self.teraflop / seconds,
            "size": self.size,
            "error": self.check(name),
            "library": self.blas.path,
        }

    def watch(self, name: str, scanner: Scanner) -> Callable[[], None]:
        """Keep the product that was just made, and give the call that compares a later one with it, bit for bit."""
        size = PRECISIONS[name].width * self.size**2
        self.check(name)
        self.device.copy(self._reference, self.c, size)
        return lambda: scanner.compare(self.c, self._reference, size)

    def place(self, name: str, address: int) -> str:
        column, row = divmod((address - self.c) // PRECISIONS[name].width, self.size)
        return f"at or just after element ({row}, {column}) of a product"

    @cached_property
    def _reference(self) -> int:
        return self.device.allocate(4 * self.size**2)

    def check(self, name: str) -> float:
        """Compare the corners and some random elements with dot products in double precision."""
        precision, n = PRECISIONS[name], self.size
        left, right = (data.numbers(precision.stored_as, stream)[1] for stream in (0, 1))
        places = [(0, 0), (0, n - 1), (n - 1, 0), (n - 1, n - 1)]
        places += [(random.randrange(n), random.randrange(n)) for _ in range(20)]
        worst = 0.0
        for row, column in places:
            expected = sum(map(operator.mul, data.window(left, row * n, n), data.window(right, column * n, n)))
            raw = self.device.read(self.c + precision.width * (row + column * n), precision.width)
            found = data.decode(precision.stored_as, raw)[0]
            error = abs(found - expected) / math.sqrt(n)
            if not error <= precision.tolerance:
                raise Failure(f"wrong result: element ({row}, {column}) is {found:.6g}, not {expected:.6g}")
            worst = max(worst, error)
        return worst

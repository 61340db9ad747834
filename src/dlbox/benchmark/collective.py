"""One NCCL all-reduce over the visible cards, with the NCCL that a venv has, as training on several cards would."""

from __future__ import annotations

import struct
import time
from ctypes import c_char_p, c_size_t, c_void_p
from pathlib import Path

from dlbox.benchmark import Failure, Result
from dlbox.benchmark.cuda import Device, Driver, Library

_INT32, _SUM = 2, 0


class Nccl(Library):
    def describe(self, status: int) -> str:
        self.raw.ncclGetErrorString.restype = c_char_p
        return f"{self.raw.ncclGetErrorString(status).decode()} ({status})"


def library_of(python: str) -> str | None:
    found = Path(python).parent.parent.glob("lib/python3*/site-packages/nvidia/*/lib/libnccl.so.2")
    return next(map(str, found), None)


def all_reduce(library: str, count: int) -> Result:
    cuda, nccl, buffers = Driver(), Nccl(library), []
    devices = [Device(cuda, ordinal) for ordinal in range(count)]
    size = devices[-1].fitting(8, 32 << 20)
    # The pattern repeats after a prime count of numbers, so that a part which arrives in another's place shows.
    numbers = range(1, 252)
    for rank, device in enumerate(devices, 1):
        device.use()
        buffers.append((device.allocate(size), device.allocate(size)))
        device.fill(buffers[-1][0], size, struct.pack(f"<{len(numbers)}i", *(rank * one for one in numbers)))
        device.poison(buffers[-1][1], size)
        cuda("cuCtxSynchronize")
    start, communicators = time.monotonic(), (c_void_p * count)()
    nccl("ncclCommInitAll", communicators, count, None)
    nccl("ncclGroupStart")
    for (sent, received), communicator in zip(buffers, communicators):
        arguments = (c_void_p(sent), c_void_p(received), c_size_t(size // 4), _INT32, _SUM)
        nccl("ncclAllReduce", *arguments, c_void_p(communicator), None)
    nccl("ncclGroupEnd")

    period = struct.pack(f"<{len(numbers)}i", *(count * (count + 1) // 2 * one for one in numbers))
    expected = (period * (size // len(period) + 1))[:size]
    for rank, (device, (_, received)) in enumerate(zip(devices, buffers)):
        device.use()
        if device.read(received, size) != expected:
            raise Failure(f"wrong result: the sum on card {rank} differs")
    return {"checked_bytes": size * count, "library": library, "seconds": time.monotonic() - start}

"""The CUDA driver through ctypes: memory, copies and timing by device events."""

from __future__ import annotations

import ctypes
import statistics
import time
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p
from typing import Any, Callable, Iterator

from dlbox.benchmark import Failure, Result

_ATTRIBUTES = {"sms": 16, "clock_khz": 13, "memory_khz": 36, "bus_bits": 37, "integrated": 18, "major": 75, "minor": 76}
_STUB = 34
_BURST_SECONDS = 0.02
_SHARE_OF_SHARED = 0.25


class Library:
    """A vendor library, found by its soname just as it would be for a user's program."""

    def __init__(self, *sonames: str) -> None:
        errors = []
        for soname in sonames:
            try:
                self.raw = ctypes.CDLL(soname)
            except OSError as error:
                errors.append(str(error))
            else:
                self.path = mapped_file(soname.partition(".so")[0])
                return
        raise Failure(errors[0])

    def __call__(self, function: str, *arguments: Any) -> None:
        status = getattr(self.raw, function)(*arguments)
        if status:
            raise Failure(f"{function} gave {self.describe(status)} (in {self.path})")

    def describe(self, status: int) -> str:
        return f"status {status}"

    def create(self, function: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self(function, byref(handle), *arguments)
        return handle

    def integer(self, function: str, *arguments: Any) -> int:
        value = c_int()
        self(function, byref(value), *arguments)
        return value.value


def mapped_file(stem: str) -> str | None:
    with open("/proc/self/maps", errors="replace") as maps:
        return next((line.split(None, 5)[-1].strip() for line in maps if f"/{stem}.so" in line), None)


class Driver(Library):
    def __init__(self) -> None:
        super().__init__("libcuda.so.1")
        self("cuInit", 0)

    def describe(self, status: int) -> str:
        name = c_char_p(b"CUDA_ERROR_STUB_LIBRARY" if status == _STUB else b"an error")
        if status != _STUB:  # a stub cannot even name its errors
            self.raw.cuGetErrorName(status, byref(name))
        return f"{(name.value or b'an error').decode()} ({status})"


class Device:
    def __init__(self, cuda: Driver, ordinal: int = 0) -> None:
        self.cuda = cuda
        self.id = cuda.integer("cuDeviceGet", ordinal)
        self.attributes = {name: cuda.integer("cuDeviceGetAttribute", n, self.id) for name, n in _ATTRIBUTES.items()}
        self.capability = (self.attributes["major"], self.attributes["minor"])
        self.context = cuda.create("cuDevicePrimaryCtxRetain", self.id)
        self.use()

    def use(self) -> None:
        self.cuda("cuCtxSetCurrent", self.context)

    def describe(self) -> Result:
        return {
            "capability": "{}.{}".format(*self.capability),
            "sms": self.attributes["sms"],
            "clock_mhz": self.attributes["clock_khz"] / 1000,
            "memory_clock_mhz": self.attributes["memory_khz"] / 1000,
            "bus_bits": self.attributes["bus_bits"],
            "library": self.cuda.path,
        }

    def fitting(self, share: int, most: int) -> int:
        """The largest power of two bytes, up to `most`, that is within one `share`th of the free memory."""
        return min(most, 1 << max(16, (self.free() // share).bit_length() - 1))

    def free(self) -> int:
        """The bytes that may be taken. A host whose card shares its memory can freeze when that runs out."""
        free, total = c_size_t(), c_size_t()
        self.cuda("cuMemGetInfo_v2", byref(free), byref(total))
        if not self.attributes["integrated"]:
            return free.value
        with open("/proc/meminfo") as meminfo:
            available = next(int(line.split()[1]) * 1024 for line in meminfo if line.startswith("MemAvailable"))
        return int(min(free.value, available) * _SHARE_OF_SHARED)

    def allocate(self, size: int) -> int:
        return self.cuda.create("cuMemAlloc_v2", c_size_t(size)).value or 0

    @contextmanager
    def memory(self, size: int, pinned: bool = False) -> Iterator[int]:
        address = self.cuda.create("cuMemHostAlloc", c_size_t(size), 0).value or 0 if pinned else self.allocate(size)
        try:
            yield address
        finally:
            getattr(self.cuda.raw, "cuMemFreeHost" if pinned else "cuMemFree_v2")(c_void_p(address))

    def copy(self, target: int, source: int, size: int) -> None:
        self.cuda("cuMemcpyAsync", c_void_p(target), c_void_p(source), c_size_t(size), None)

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        self.cuda("cuMemcpyDtoH_v2", buffer, c_void_p(address), c_size_t(size))
        return buffer.raw

    def fill(self, address: int, size: int, pattern: bytes) -> None:
        """Repeat `pattern` through the memory, doubling on the device."""
        done = min(size, len(pattern))
        self.cuda("cuMemcpyHtoD_v2", c_void_p(address), pattern, c_size_t(done))
        while done < size:
            self.copy(address + done, address, min(done, size - done))
            done *= 2

    def poison(self, address: int, size: int) -> None:
        """Fill memory with ones. That is NaN in every float format, so an element that is never written cannot pass."""
        self.cuda("cuMemsetD8_v2", c_void_p(address), 0xFF, c_size_t(size))

    def start(self, work: Callable[[], None], times: int, then: Callable[[], None] = lambda: None) -> list[c_void_p]:
        """Queue the work, with an event before and after each repetition. `then` follows each, and is not timed."""
        events = [self.cuda.create("cuEventCreate", 0) for _ in range(2 * times)]
        for before, after in zip(events[::2], events[1::2]):
            self.cuda("cuEventRecord", before, None)
            work()
            self.cuda("cuEventRecord", after, None)
            then()
        return events

    def finish(self, events: list[c_void_p]) -> list[float]:
        """Wait, and give each repetition's seconds."""
        self.cuda("cuEventSynchronize", events[-1])
        seconds = []
        for before, after in zip(events[::2], events[1::2]):
            milliseconds = c_float()
            self.cuda("cuEventElapsedTime", byref(milliseconds), before, after)
            seconds.append(max(milliseconds.value / 1000, 1e-7))
        for event in events:
            self.cuda("cuEventDestroy_v2", event)
        return seconds

    def time(
        self, work: Callable[[], None], rest: float = 0, bursts: int = 3, then: Callable[[], None] = lambda: None
    ) -> float:
        """
        Seconds for one repetition: the best median of a few short bursts. A card at its power cap wanders by
        several percent, and a `rest` before each burst keeps it below that. The sustained rate is measured apart.
        """
        times = max(3, min(20, int(_BURST_SECONDS / self.finish(self.start(work, 2, then))[-1])))
        medians = []
        for _ in range(bursts):
            time.sleep(rest)
            medians.append(statistics.median(self.finish(self.start(work, times, then))))
        return min(medians)

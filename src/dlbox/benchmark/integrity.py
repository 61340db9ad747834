"""Write and compare memory on the card itself, which is fast enough to look at every byte."""

from __future__ import annotations

import ctypes
import random
import struct
from contextlib import ExitStack, suppress
from ctypes import c_uint64, c_void_p
from pathlib import Path
from typing import Callable

from dlbox.benchmark import Failure, Result
from dlbox.benchmark.cuda import Device

_CHECK, _AGAINST_OTHER, _WRITE_INVERSE = 1, 2, 4
_ONES = 2**64 - 1
# One for the process, so that each card knows the others' pattern.
_SEED = random.getrandbits(60)
_THREADS, _BLOCKS_EACH_SM = 256, 8
# The rest is left to a desktop, which may want more at any moment.
_SHARE_TRIED, _SHARE_NEEDED = 0.96, 0.9
_LARGEST_BLOCK, _SMALLEST_BLOCK = 4 << 30, 4096


class Scanner:
    """Queues passes of scan.ptx, which write a pattern to memory or check it. `verdict` waits for them."""

    def __init__(self, device: Device) -> None:
        self._device, cuda = device, device.cuda
        module = cuda.create("cuModuleLoadData", Path(__file__).with_name("scan.ptx").read_bytes())
        self._kernel = cuda.create("cuModuleGetFunction", module, b"scan")
        self._tally = device.allocate(24)
        self._reset()

    def _reset(self) -> None:
        self._due = 0
        self._device.fill(self._tally, 24, struct.pack("<3Q", 0, 0, _ONES))

    def _scan(self, mode: int, address: int, size: int, start: int = 0, mask: int = 0, other: int = 0) -> None:
        values = [c_uint64(one) for one in (address, other, size // 8, _SEED + start // 8, mask, mode, self._tally)]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (self._device.attributes["sms"] * _BLOCKS_EACH_SM, 1, 1, _THREADS, 1, 1)
        self._device.cuda("cuLaunchKernel", self._kernel, *shape, 0, None, pointers, None)
        self._due += size * (mode & _CHECK)

    def write(self, address: int, size: int, start: int = 0) -> None:
        """Write the pattern. No two of its words are alike, so one that lands at another address shows."""
        self._scan(_WRITE_INVERSE, address, size, start, _ONES)

    def spoil(self, address: int, size: int) -> None:
        """Make every bit differ from the pattern."""
        self._scan(_WRITE_INVERSE, address, size)

    def check_and_spoil(self, address: int, size: int, start: int = 0) -> None:
        self._scan(_CHECK | _WRITE_INVERSE, address, size, start)

    def check_spoiled(self, address: int, size: int, start: int = 0) -> None:
        self._scan(_CHECK, address, size, start, _ONES)

    def compare(self, address: int, reference: int, size: int) -> None:
        self._scan(_CHECK | _AGAINST_OTHER, address, size, other=reference)

    def verdict(self, place: Callable[[int], str]) -> int:
        """
        Wait for the passes since the last verdict, and give the bytes that they checked, or raise Failure. `place` puts
        a wrong word's address into words.
        """
        checked, wrong, first = struct.unpack("<3Q", self._device.read(self._tally, 24))
        due = self._due
        self._reset()
        if wrong:
            raise Failure(f"wrong result: {wrong} of {checked} words differ, the first {place(first)}")
        if not due or checked * 8 != due:
            raise Failure(f"the card checked {checked * 8} bytes, and was given {due}")
        return due


def memory(device: Device, scanner: Scanner) -> Result:
    """
    Check that every bit of nearly all free memory can hold a 0 and a 1. All is written before any is read, so no cache
    helps.
    """
    free = device.free()
    with ExitStack() as held:
        blocks: list[tuple[int, int, int]] = []
        total, size, wanted = 0, _LARGEST_BLOCK, int(free * _SHARE_TRIED)
        while size >= _SMALLEST_BLOCK and total < wanted - (wanted >> 7):
            count = len(blocks)
            if total + size <= wanted:
                with suppress(Failure):
                    blocks.append((held.enter_context(device.memory(size)), size, total))
                    total += size
            if len(blocks) == count:
                size //= 2
        if total < _SHARE_NEEDED * free:
            raise Failure(f"only {total} of its {free} free bytes could be allocated, so its memory is not checked")

        def place(address: int) -> str:
            start = next(start + address - at for at, length, start in blocks if at <= address < at + length)
            return f"at byte {start} of the memory that was checked"

        for stage in (scanner.write, scanner.check_and_spoil, scanner.check_spoiled):
            for block in blocks:
                stage(*block)
        scanner.verdict(place)
    return {"checked_bytes": total, "free_bytes": free}

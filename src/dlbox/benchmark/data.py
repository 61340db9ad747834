"""Random numbers for the measurements, without NumPy."""

from __future__ import annotations

import itertools
import random
import struct
from functools import lru_cache

# A prime, so that no two rows of a power-of-two matrix that repeats the numbers are alike.
PERIOD = 32749
_SEED = random.getrandbits(32)


@lru_cache(maxsize=None)
def _normal(stream: int) -> list[float]:
    generator = random.Random(_SEED + stream)
    return [generator.gauss(0, 1) for _ in range(PERIOD)]


def draw() -> None:
    """Fill the cache. The seed makes it harmless for two threads to do so at once."""
    for kind, stream in itertools.product(("fp32", "bf16", "fp16"), (0, 1)):
        numbers(kind, stream)


@lru_cache(maxsize=None)
def numbers(kind: str, stream: int = 0) -> tuple[bytes, tuple[float, ...]]:
    """Normally distributed numbers as fp32, fp16 or bf16, and the values that those bytes really hold."""
    packed = struct.pack(f"<{PERIOD}{'e' if kind == 'fp16' else 'f'}", *_normal(stream))
    if kind == "bf16":
        packed = memoryview(packed).cast("H")[1::2].tobytes()
    return packed, decode(kind, packed)


def decode(kind: str, packed: bytes) -> tuple[float, ...]:
    if kind == "bf16":
        wide = bytearray(len(packed) * 2)
        wide[2::4], wide[3::4] = packed[0::2], packed[1::2]
        packed = bytes(wide)
    code = "e" if kind == "fp16" else "f"
    return struct.unpack(f"<{len(packed) // struct.calcsize(code)}{code}", packed)


def window(values: tuple[float, ...], start: int, count: int) -> tuple[float, ...]:
    """`count` values, at most one period, from position `start` of the endless repetition."""
    head = values[start % PERIOD :][:count]
    return head + values[: count - len(head)]

"""Copy rates in GB/s: within a card, to and from pinned host memory, and between cards."""

from __future__ import annotations

import ctypes
import itertools
from ctypes import c_size_t, c_void_p
from typing import Callable

from dlbox.benchmark import Failure, Result, data
from dlbox.benchmark.cuda import Device, Driver

_SAMPLE = 4096
# Other programs share the host's memory, so these copies are the noisiest.
_HOST_BURSTS = 6


def _pattern() -> bytes:
    return data.numbers("fp32")[0]


def _check(read: Callable[[int, int], bytes], address: int, size: int) -> None:
    pattern = _pattern()
    for offset in (0, size // 2, size - _SAMPLE):
        if read(address + offset, _SAMPLE) != (pattern * 2)[offset % len(pattern) :][:_SAMPLE]:
            raise Failure(f"wrong result: the copy differs from its source near byte {offset}")


def memory(device: Device) -> Result:
    """Bytes read plus bytes written. The buffers are far larger than any cache."""
    size = device.fitting(5, 2 << 30)
    with device.memory(size) as source, device.memory(size) as target:
        device.fill(source, size, _pattern())
        device.poison(target, size)
        seconds = device.time(lambda: device.copy(target, source, size))
        _check(device.read, target, size)
    return {"rate": 2 * size / seconds / 1e9}


def pinned(device: Device, read_link: Callable[[], Result]) -> dict[str, Result]:
    size = device.fitting(5, 256 << 20)
    with device.memory(size) as card, device.memory(size, pinned=True) as host:
        device.fill(card, size, _pattern())
        to_host = device.time(lambda: device.copy(host, card, size), bursts=_HOST_BURSTS)
        _check(ctypes.string_at, host, size)
        device.poison(card, size)
        to_device = device.time(lambda: device.copy(card, host, size), bursts=_HOST_BURSTS)
        _check(device.read, card, size)
        # The link is read while copies are in flight, since an idle one drops to generation 1.
        events = device.start(lambda: device.copy(card, host, size), 4)
        link = read_link()
        device.finish(events)
    return {"to_host": {"rate": size / to_host / 1e9}, "to_device": {"rate": size / to_device / 1e9}, "link": link}


def peers(count: int) -> list[Result]:
    """Every ordered pair of the visible cards. Without direct access the driver goes through host memory."""
    cuda = Driver()
    devices = [Device(cuda, ordinal) for ordinal in range(count)]
    results = []
    for (first, source), (second, target) in itertools.permutations(enumerate(devices), 2):
        try:
            result = _peer(source, target)
        except Failure as failure:
            result = {"failed": str(failure)}
        results.append({"source": first, "target": second, **result})
    return results


def _peer(source: Device, target: Device) -> Result:
    cuda = source.cuda
    target.use()
    size = target.fitting(8, 128 << 20)
    with target.memory(size) as there:
        target.poison(there, size)
        cuda("cuCtxSynchronize")
        source.use()
        direct = bool(cuda.integer("cuDeviceCanAccessPeer", source.id, target.id))
        if direct:
            cuda("cuCtxEnablePeerAccess", target.context, 0)
        with source.memory(size) as here:
            source.fill(here, size, _pattern())
            arguments = (c_void_p(there), target.context, c_void_p(here), source.context, c_size_t(size), None)
            seconds = source.time(lambda: cuda("cuMemcpyPeerAsync", *arguments))
        if direct:
            cuda("cuCtxDisablePeerAccess", target.context)
        target.use()
        _check(target.read, there, size)
    return {"rate": size / seconds / 1e9, "direct": direct}

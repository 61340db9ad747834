"""Copy rates in GB/s: within a card, to and from pinned host memory, and between cards. Every byte is compared."""

from __future__ import annotations

import itertools
from ctypes import c_size_t, c_void_p
from typing import Callable

from dlbox.benchmark import Failure, Result
from dlbox.benchmark.cuda import Device, Driver
from dlbox.benchmark.integrity import Scanner

# Copies to and from the host get more bursts, since other programs share its memory and make them the noisiest.
_HOST_BURSTS = 6


def _in_copy(target: int) -> Callable[[int], str]:
    return lambda address: f"at byte {address - target} of the copy"


def _copy(device: Device, scanner: Scanner, target: int, source: int, size: int, bursts: int = 3) -> Result:
    scanner.write(source, size)
    scanner.spoil(target, size)
    seconds = device.time(
        lambda: device.copy(target, source, size), bursts=bursts, then=lambda: scanner.check_and_spoil(target, size)
    )
    return {"rate": size / seconds / 1e9, "checked_bytes": scanner.verdict(_in_copy(target))}


def memory(device: Device, scanner: Scanner) -> Result:
    """The rate of a copy within the card, as bytes read plus bytes written. The buffers are far larger than a cache."""
    size = device.fitting(5, 2 << 30)
    with device.memory(size) as source, device.memory(size) as target:
        result = _copy(device, scanner, target, source, size)
    return {**result, "rate": 2 * result["rate"]}


def pinned(device: Device, scanner: Scanner, read_link: Callable[[], Result]) -> dict[str, Result]:
    size = device.fitting(5, 256 << 20)
    with device.memory(size) as card, device.memory(size, pinned=True) as host:
        to_host = _copy(device, scanner, host, card, size, _HOST_BURSTS)
        to_device = _copy(device, scanner, card, host, size, _HOST_BURSTS)
        # The link is read while copies are in flight, since an idle one drops to generation 1.
        events = device.start(lambda: device.copy(card, host, size), 4)
        link = read_link()
        device.finish(events)
    return {"to_host": to_host, "to_device": to_device, "link": link}


def peers(count: int) -> list[Result]:
    """The copy rate for every ordered pair of the visible cards. Without direct access it goes through host memory."""
    cuda, cards = Driver(), []
    for ordinal in range(count):
        device = Device(cuda, ordinal)
        cards.append((device, Scanner(device)))
    results = []
    for (first, source), (second, target) in itertools.permutations(enumerate(cards), 2):
        try:
            result = _peer(*source, *target)
        except Failure as failure:
            result = {"failed": str(failure)}
        results.append({"source": first, "target": second, **result})
    return results


def _peer(source: Device, writer: Scanner, target: Device, checker: Scanner) -> Result:
    cuda = source.cuda

    def on_target(action: Callable[[int, int], None]) -> None:
        cuda("cuCtxSynchronize")
        target.use()
        action(there, size)
        cuda("cuCtxSynchronize")
        source.use()

    target.use()
    size = target.fitting(8, 128 << 20)
    with target.memory(size) as there:
        on_target(checker.spoil)
        direct = bool(cuda.integer("cuDeviceCanAccessPeer", source.id, target.id))
        if direct:
            cuda("cuCtxEnablePeerAccess", target.context, 0)
        with source.memory(size) as here:
            writer.write(here, size)
            arguments = (c_void_p(there), target.context, c_void_p(here), source.context, c_size_t(size), None)
            seconds = source.time(
                lambda: cuda("cuMemcpyPeerAsync", *arguments), then=lambda: on_target(checker.check_and_spoil)
            )
        if direct:
            cuda("cuCtxDisablePeerAccess", target.context)
        target.use()
        checked = checker.verdict(_in_copy(there))
    return {"rate": size / seconds / 1e9, "direct": direct, "checked_bytes": checked}

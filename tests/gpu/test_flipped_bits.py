"""One bit is flipped on the real card, behind the benchmark's back, and must be found where it is."""

import importlib.util
import sys
from pathlib import Path

import pytest

from dlbox.benchmark import Failure, collective, integrity, sensors
from dlbox.benchmark.launching import cuda_major
from dlbox.benchmark.worker import Card

pytestmark = pytest.mark.gpu


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", sensors.survey()[0]["uuid"])
    yield (card := Card("/usr/local/cuda", cuda_major("/usr/local/cuda")))
    # Otherwise later tests would find the card busy with this process.
    card._device.cuda("cuDevicePrimaryCtxReset_v2", card._device.id)


def flip_once(monkeypatch, card, owner, name, call, address):
    """After that call of the method, flip the lowest bit of the byte at `address(*arguments)`."""
    original, calls = getattr(owner, name), []

    def flipping(*arguments):
        original(*arguments)
        calls.append(arguments)
        if len(calls) == call:
            place, device = address(*arguments), card._device
            device.fill(place, 1, bytes([device.read(place, 1)[0] ^ 1]))

    monkeypatch.setattr(owner, name, flipping)


def test_in_memory(monkeypatch, card):
    whole = card.memory_check()
    assert whole["checked_bytes"] >= 0.9 * whole["free_bytes"]
    flip_once(monkeypatch, card, card._scanner, "write", 2, lambda address, size, start: address + 123_456_784)
    with pytest.raises(Failure, match=f"1 of .* at byte {integrity._LARGEST_BLOCK + 123_456_784} "):
        card.memory_check()


@pytest.mark.parametrize(("request_name", "call"), [("memory", 5), ("pinned", 5), ("pinned", 40)])
def test_in_one_copy_of_many(monkeypatch, card, request_name, call):
    flip_once(monkeypatch, card, card._device, "copy", call, lambda target, source, size: target + 77_777_776)
    with pytest.raises(Failure, match=r"1 of .* at byte 77777776 of the copy"):
        getattr(card, request_name)()


def test_in_one_product_of_many(monkeypatch, card):
    assert card.load("fp16", 0.3, with_memory=True)["checked_bytes"] > 10**9
    matmul = card._matmul
    flip_once(monkeypatch, card, matmul, "blas", 9, lambda *_: matmul.c + 2 * (4000 + 17 * matmul.size))
    with pytest.raises(Failure, match=r"1 of .* element \(4000, 17\)"):
        card.load("fp16", 0.3)


def test_nccl_is_called_as_it_expects(card):
    """With one card the sum is its own numbers."""
    found = Path(importlib.util.find_spec("torch").origin).parents[4] / "bin" / Path(sys.executable).name
    assert card.all_reduce(collective.library_of(str(found)), 1)["checked_bytes"] > 0

"""
A benchmark's result.

Each run adds `/var/lib/dlbox/benchmarks/NUMBER-TIME.json`. dlbox reads the last ten, and never deletes one. The file is
empty until its run ends, so a run that was cut off leaves the host not verified. Rates are in TFLOP/s or GB/s, and
times in seconds. `tests/recorded/healthy.json` is a whole example.

- `format` (1), `time` in UTC, the `run` that made it if that is known, and the `stack` that it vouches for.
- `gpus`: each card's `address`, `uuid`, `name`, `capability`, `busy`, and `tests` by name, such as `fp32`, `memory`,
  `to_device`, `link`, `soak`, `convolution` and `torch`. A test's `checked_bytes` is how much it compared.
- `peers`, each with `source`, `target`, `rate` and `direct`, and `all_reduce` if that was run.
- `failed`, at any level: why that part could not be measured.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

# What each rate is called, and its unit.
RATES = {
    "fp32": ("FP32", "TFLOP/s"),
    "tf32": ("TF32", "TFLOP/s"),
    "fp16": ("FP16", "TFLOP/s"),
    "bf16": ("BF16", "TFLOP/s"),
    "memory": ("Memory", "GB/s"),
    "to_device": ("Copy to the card", "GB/s"),
    "to_host": ("Copy from the card", "GB/s"),
}


def short_name(model: str) -> str:
    return model.removeprefix("NVIDIA ").removeprefix("GeForce ")


class Measurement(Struct, frozen=True):
    """The outcome of one test. Each kind of test fills only the fields that apply to it."""

    failed: str | None = None
    rate: float | None = None
    library: str | None = None
    # How much was compared on the card, and for the check of its memory, how much was free
    checked_bytes: int | None = None
    free_bytes: int | None = None
    # The device
    capability: str | None = None
    sms: int | None = None
    bus_bits: int | None = None
    # The link
    generation: int | None = None
    width: int | None = None
    # A load, and the device's rated clocks
    clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    temperature_c: float | None = None
    power_w: float | None = None
    throttles: tuple[str, ...] = ()
    seconds: float | None = None
    windows: tuple["Measurement", ...] = ()
    # Counters
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    replays: int | None = None
    # cuDNN
    header: str | None = None
    loaded: str | None = None
    # A program or a framework
    code: Literal["native", "ptx", "none"] | None = None
    delay: float | None = None
    device: Literal["gpu", "cpu"] | None = None
    startup: float | None = None
    first_step: float | None = None
    steady_step: float | None = None
    compiled_step: float | None = None
    cpu_step: float | None = None
    first_loss: float | None = None
    last_loss: float | None = None


class Card(Struct, frozen=True):
    address: str
    uuid: str | None = None
    name: str | None = None
    cores: int | None = None
    max_width: int | None = None
    max_generation: int | None = None
    power_limit_w: float | None = None
    default_power_limit_w: float | None = None
    busy: tuple[str, ...] = ()
    tests: dict[str, Measurement] = {}

    def __getitem__(self, name: str) -> Measurement:
        return self.tests.get(name) or Measurement()

    def __str__(self) -> str:
        return f"{short_name(self.name or 'card')} ({self.address.removeprefix('0000:')})"


class PeerCopy(Struct, frozen=True):
    source: str
    target: str
    rate: float | None = None
    direct: bool | None = None
    failed: str | None = None


class UnreadableResult(Struct, frozen=True):
    """A result's file of which nothing is known. It may have been a failure, so no older result counts any more."""

    name: str
    cause: str


class Result(Struct, frozen=True):
    format: Literal[1]
    time: str
    # The run of dlbox that made it.
    run: str | None = None
    stack: dict[str, Any] = {}
    environment: dict[str, str | None] = {}
    failed: str | None = None
    gpus: tuple[Card, ...] = ()
    peers: tuple[PeerCopy, ...] = ()
    all_reduce: Measurement | None = None
    # As it was stored, with any fields that a later dlbox has added.
    stored: dict[str, Any] = {}

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Result":
        return msgspec.convert(stored | {"stored": stored}, cls, strict=False)

    def total(self, precision: str) -> float | None:
        """The box's TFLOP/s with all of its measured cards at work. FP32 stands in where a card has no FP16."""
        rates = [card[f"load_{precision}"].rate or card["load_fp32"].rate or 0 for card in self.gpus]
        return sum(rates) if any(card[f"load_{precision}"].rate for card in self.gpus) else None

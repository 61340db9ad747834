"""A card's measurements as rows of words, for the terminal and the page alike."""

from collections.abc import Iterator
from dataclasses import dataclass

from dlbox.catalog import FRAMEWORKS
from dlbox.checks import expected, software
from dlbox.records.machine import Machine
from dlbox.records.results import RATES, Card, Measurement, Result
from dlbox.text import size

_CODE = {"native": "native code", "ptx": "PTX only", "none": "no code for this card", None: ""}


@dataclass(frozen=True)
class Rate:
    name: str
    title: str
    unit: str
    rate: float | None
    peak: float | None


def rates(machine: Machine, card: Card) -> list[Rate]:
    return [
        Rate(name, title, unit, card[name].rate, expected.peak(machine, card, name))
        for name, (title, unit) in RATES.items()
        if name in card.tests
    ]


def details(card: Card) -> Iterator[tuple[str, str]]:
    if (check := card.tests.get("memory_check")) and check.checked_bytes and check.free_bytes:
        others = sum(test.checked_bytes or 0 for test in card.tests.values()) - check.checked_bytes
        share = f"{size(check.checked_bytes)}, {check.checked_bytes / check.free_bytes:.0%} of the free memory"
        yield "Checked", f"{share}; {size(others)} of copies and products"
    if link := card.tests.get("link"):
        yield "Link under load", f"generation {_known(link.generation)}, x{_known(link.width)}"
    if load := card.tests.get("load_fp16") or card.tests.get("load_fp32"):
        yield "Under load", _load(load)
    if soak := card.tests.get("soak"):
        ends = [f"{window.rate or 0:.1f}" for window in (*soak.windows[:1], *soak.windows[-1:])]
        yield "Soak", _load(soak) + (f"; {' to '.join(ends)} TFLOP/s in {soak.seconds:.0f} s" if ends else "")
    if counts := card.tests.get("counters"):
        named = {
            "corrected ECC": counts.ecc_corrected,
            "uncorrected ECC": counts.ecc_uncorrected,
            "PCIe replays": counts.replays,
        }
        yield "Errors", ", ".join(f"{n} {name}" for name, n in named.items() if n is not None) or "unknown"
    if cudnn := card.tests.get("convolution"):
        outcome = "failed" if cudnn.failed else "correct"
        yield "Convolution", f"{outcome}; headers {_known(cudnn.header)}, loaded {_known(cudnn.loaded)}"
    for name, test in card.tests.items():
        if name in ("cublas", "cudnn", "nvcc", *FRAMEWORKS) or name.startswith("program:"):
            yield "nvcc" if name == "nvcc" else software.title(name), _program(test)


def box(result: Result) -> Iterator[tuple[str, str]]:
    for precision in ("fp32", "fp16"):
        if total := result.total(precision):
            yield f"All cards at once, {RATES[precision][0]}", f"{total:.1f} TFLOP/s"
    if result.all_reduce:
        yield "NCCL all-reduce", "failed" if result.all_reduce.failed else "correct"
    for peer in result.peers:
        route = "direct" if peer.direct else "through the host"
        ends = f"{peer.source} to {peer.target}".replace("0000:", "")
        yield f"Copy {ends}", f"{peer.rate:.1f} GB/s, {route}" if peer.rate else "failed"


def _known(value: float | str | None) -> str:
    if value is None:
        return "unknown"
    return value if isinstance(value, str) else f"{value:.0f}"


def _load(test: Measurement) -> str:
    if test.failed:
        return "failed"
    readings = {"C": test.temperature_c, "W": test.power_w, "MHz": test.clock_mhz}
    sensors = ", ".join(f"{value:.0f} {unit}" for unit, value in readings.items() if value is not None) or "unknown"
    return f"{sensors}, held by {', '.join(test.throttles)}" if test.throttles else sensors


def _program(test: Measurement) -> str:
    parts = [_CODE[test.code] or ("failed" if test.failed else "")]
    if test.delay is not None:
        parts.append(f"{test.delay:.1f} s lost with a cold cache")
    if test.steady_step:
        parts.append(f"start-up {test.startup or 0:.1f} s, first step {test.first_step or 0:.2f} s")
        speed_up = f"{(test.cpu_step or 0) / test.steady_step:.1f}x the CPU" if test.device == "gpu" else "on the CPU"
        parts.append(f"then {test.steady_step * 1000:.1f} ms a step, {speed_up}")
    return ", ".join(filter(None, parts))

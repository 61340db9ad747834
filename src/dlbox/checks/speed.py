"""Is a card as fast as it should be, and if not, why?"""

import statistics
from collections.abc import Iterator, Sequence

from dlbox.checks import Finding, Restart, Severity, expected, links
from dlbox.records.machine import Machine
from dlbox.records.results import RATES, Card

PRODUCTS = ("fp32", "tf32", "fp16", "bf16")
# Shares of the theoretical peak: below the first is a warning, and below the second an error. Healthy cards
# reach 60 to 95% in products, except that one held by its own power cap may fall to a third.
_LIMITS = {
    **dict.fromkeys(PRODUCTS, (0.5, 0.35)),
    "memory": (0.6, 0.45),
    "to_device": (0.45, 0.2),
    "to_host": (0.45, 0.2),
}
_AT_POWER_CAP = (0.25, 0.2)
_CAUSES = {
    "thermal": "It is too hot: clean its fans and filters, and leave a slot free between cards.",
    # Not "hardware-slowdown", which a stored result may have for one sample: a mere change of clock sets that.
    "lasting-slowdown": "Its hardware slowed it down: check its cooling, its power cables and the power supply.",
    "power-brake": "The power supply asked it to slow down: check the supply's rating and the cables.",
}
# The limits of its own design, at which a healthy card runs under load.
_OWN_LIMITS = {"power-cap", "board-limit", "reliability"}
# How many PCIe packets a card may resend during the benchmark. It is DCGM's limit for one short test.
_REPLAYS = 80


def judge(machine: Machine, card: Card) -> Iterator[Finding]:
    throttles = {reason for name in ("load_fp32", "load_fp16", "soak") for reason in card[name].throttles}
    if links.carries_data(machine, card.address):
        yield from links.judge(str(card), links.loaded(machine, card), speed_counts=True)
    yield from _rates(machine, card, throttles)
    yield from _cooling(card, throttles)
    yield from _counters(card)


def _rates(machine: Machine, card: Card, throttles: set[str]) -> Iterator[Finding]:
    capped = (card.power_limit_w or 0) < (card.default_power_limit_w or 0) and "power-cap" in throttles
    for code, names in (
        ("slow-compute", PRODUCTS),
        ("slow-memory", ["memory"]),
        ("slow-copy", ["to_device", "to_host"]),
    ):
        shortfalls, failing = [], False
        for name in names:
            rate, peak = card[name].rate, expected.peak(machine, card, name, least=True)
            usual = name in PRODUCTS and "power-cap" in throttles and throttles <= _OWN_LIMITS and not capped
            warning, error = _AT_POWER_CAP if usual else _LIMITS[name]
            if rate is not None and peak and rate < warning * peak:
                shortfalls.append(f"{RATES[name][0]} {rate:.1f} of {peak:.1f} {RATES[name][1]}")
                failing |= rate < error * peak
        if not shortfalls:
            continue
        if code == "slow-copy":
            fix = "Look for a busy or remote memory controller, an IOMMU without iommu=pt, or a shared link."
        elif causes := [_CAUSES[reason] for reason in sorted(throttles) if reason in _CAUSES]:
            fix = " ".join(causes)
        elif capped:
            # Someone chose this, so it does not fail the host.
            failing = False
            fix = f"Its power limit is {card.power_limit_w:.0f} W, not {card.default_power_limit_w:.0f} W."
            fix += " nvidia-smi -pl sets it."
        elif "clock-setting" in throttles:
            fix = "Its clocks are set low: reset them with `sudo nvidia-smi -rgc && sudo nvidia-smi -rac`."
        elif policies := sorted(throttles & {"board-limit", "reliability"}):
            fix = f"Its own policy ({', '.join(policies)}) held its clocks down. See nvidia-smi -q -d PERFORMANCE."
        else:
            fix = "Check that nothing else uses it and that its clocks are not locked (nvidia-smi -q -d CLOCK)."
        message = f"The {card} is far below its peak: {', '.join(shortfalls)}."
        yield Finding(code, "error" if failing else "warning", message, fix)


def _cooling(card: Card, throttles: set[str]) -> Iterator[Finding]:
    if not (reasons := sorted(throttles & _CAUSES.keys())):
        return
    rates = [window.rate for window in card["soak"].windows if window.rate]
    lost = 1 - rates[-1] / rates[0] if rates else 0
    hottest = max(card[name].temperature_c or 0 for name in ("load_fp32", "load_fp16", "soak"))
    message = f"The {card} throttled under load ({', '.join(reasons)})" + (f" at {hottest:.0f} C" if hottest else "")
    message += f", and lost {lost:.0%} of its speed over the soak." if lost >= 0.01 else "."
    severity: Severity = "error" if lost > 0.15 or reasons != ["thermal"] else "warning"
    yield Finding("throttled", severity, message, " ".join(_CAUSES[reason] for reason in reasons))


def _counters(card: Card) -> Iterator[Finding]:
    before, after = card["counters_before"], card["counters"]
    corrected = (after.ecc_corrected or 0) - (before.ecc_corrected or 0)
    if after.ecc_uncorrected or corrected > 0:
        yield Finding(
            "ecc-errors",
            "error" if after.ecc_uncorrected else "warning",
            f"The {card} has had {after.ecc_uncorrected or 0} uncorrected memory errors since its driver loaded, "
            f"and {corrected} corrected ones during the benchmark.",
            Restart("Reboot, so that it retires the bad rows. If they return, have the card replaced."),
        )
    if (replays := (after.replays or 0) - (before.replays or 0)) > _REPLAYS:
        message = f"The {card} had to resend {replays} PCIe packets during the benchmark."
        yield Finding("pcie-replays", "warning", message, "Reseat it, and replace any riser.")


def slower(card: Card, others: Sequence[Card], names: Sequence[str], share: float) -> str:
    """The rates in which a card is under that share of the others' median, in words."""
    parts = []
    for name in names:
        rate = card[name].rate
        theirs = [their_rate for other in others if (their_rate := other[name].rate)]
        if rate and theirs and rate < share * (usual := statistics.median(theirs)):
            parts.append(f"{RATES[name][0]} {rate:.1f} against {usual:.1f} {RATES[name][1]}")
    return ", ".join(parts)

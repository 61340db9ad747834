"""Whether a host's present stack has been proven on its present cards."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from dlbox import paths
from dlbox.checks import Finding, advice, driver, hardware, kernel_log, live, software, speed, wear
from dlbox.records.machine import Machine
from dlbox.records.results import RATES, Card, Result, UnreadableResult
from dlbox.settings import Settings
from dlbox.unknown import Unknown, attempt, if_known

# A card counts as slower below these shares of its own last rate, and of the median of identical cards.
_SINCE_LAST = 0.85
_AGAINST_TWINS = 0.85


@dataclass(frozen=True)
class Verdict:
    status: Literal["verified", "failed", "not verified"]
    reason: str = ""
    findings: tuple[Finding, ...] = ()
    # The addresses of the cards that have not passed.
    unproven: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else self.status


def stack_of(machine: Machine) -> dict[str, Any]:
    """What a result vouches for. When any of it changes, the proof is void."""
    return {
        "kernel": machine.driver.running_kernel,
        "driver": f"{machine.driver.loaded} {machine.driver.loaded_flavour}",
        "cuda": machine.cuda.default,
        "libraries": sorted(machine.cuda.libraries),
        "cudnn": machine.cudnn.header,
        "frameworks": {name: f"{venv.packages.get(name)} in {venv.path}" for name, venv in machine.venvs.items()},
        "bios": machine.firmware.version,
        "gpus": [f"{gpu.address} {gpu.pci_id} {gpu.uuid}" for gpu in machine.cards],
    }


def obstacle(machine: Machine) -> str | None:
    """Why the benchmark cannot run at all."""
    state = machine.driver
    if not machine.cards:
        return "there is no NVIDIA card for this host to use"
    if machine.simulated:
        return "the sandbox's cards are simulated"
    if not state.library:
        return "no driver is installed"
    if not live.should_work(machine):
        if driver.cannot_load(machine):
            return f"the module of driver {state.library} does not load"
        return f"a reboot is pending, to load driver {state.library}"
    if not machine.cuda.default:
        return "no CUDA toolkit is installed"
    return None


def _valid_results(machine: Machine, newest_only: bool) -> Iterator[Result]:
    """
    The results that still count, newest first. They end before the first that cannot be read, has failed whole or is of
    another stack.
    """
    stack = stack_of(machine)
    for result in machine.benchmarks[: 1 if newest_only else None]:
        if isinstance(result, UnreadableResult) or result.stack != stack or result.failed:
            return
        yield result


def measured(machine: Machine, *, newest_only: bool = False) -> dict[str, tuple[Result, Card]]:
    """For each card, its latest measurement with the present stack."""
    found: dict[str, tuple[Result, Card]] = {}
    for result in _valid_results(machine, newest_only):
        found = {card.address: (result, card) for card in result.gpus if not card.busy} | found
    return found


def verdict(machine: Machine, *, newest_only: bool = False) -> Verdict:
    """Whether the present stack has passed. A card that was busy keeps an earlier pass, unless `newest_only`."""
    found = attempt(lambda: _verdict(machine, newest_only))
    if isinstance(found, Unknown):
        return Verdict("not verified", str(found))
    return replace(found, findings=tuple(advice.checked(found.findings, machine)))


def _verdict(machine: Machine, newest_only: bool) -> Verdict:
    proven = _benchmarked(machine, newest_only)
    if failures := present_errors(machine):
        return Verdict("failed", "", (*failures, *proven.findings), proven.unproven)
    return proven


def made_by(machine: Machine, run: str) -> Result | None:
    """The newest result, if that run of dlbox has made it."""
    newest = machine.benchmarks[0] if machine.benchmarks else None
    return newest if isinstance(newest, Result) and newest.run == run else None


def fresh_verdict(machine: Machine, settings: Settings, run: str) -> Verdict:
    """The verdict for a run that was asked to measure. It rests on that run's own result, and on no earlier one."""
    is_unreadable = bool(machine.benchmarks) and isinstance(machine.benchmarks[0], UnreadableResult)
    if not (made_by(machine, run) or is_unreadable):
        machine = machine.edited(benchmarks=())
    outcome, miscounted = verdict(machine, newest_only=True), tuple(hardware.count(machine, settings))
    if any(finding.severity == "error" for finding in miscounted):
        outcome = replace(outcome, status="failed", reason="")
    return replace(outcome, findings=(*miscounted, *outcome.findings))


def present_errors(machine: Machine) -> list[Finding]:
    """What is wrong with CUDA or a card right now, whatever a benchmark once showed."""
    found = [] if machine.simulated else list(live.judge(machine))
    if not obstacle(machine):
        found += [*hardware.faults(machine), *wear.judge(machine)]
        # An error that is seen fails the host, even if the log cannot be read.
        if not (isinstance(machine.kernel_log, Unknown) and any(one.severity == "error" for one in found)):
            found += kernel_log.judge(machine)
    return [one for one in found if one.severity == "error"]


def _benchmarked(machine: Machine, newest_only: bool) -> Verdict:
    everything = tuple(gpu.address or "" for gpu in machine.cards)
    if reason := obstacle(machine):
        return Verdict("not verified", reason, unproven=everything)
    newest = machine.benchmarks[0] if machine.benchmarks else None
    if isinstance(newest, UnreadableResult):
        reason = f"its newest result, {paths.RESULTS}/{newest.name}, cannot be read: {newest.cause}"
        return Verdict("not verified", reason, unproven=everything)
    if newest is None or newest.stack != stack_of(machine):
        reason = (
            "the stack or the hardware has changed since the last benchmark" if newest else "it has had no benchmark"
        )
        return Verdict("not verified", reason, unproven=everything)
    if newest.failed:
        return Verdict("failed", "", (software.failure(newest, "Listing the cards", newest.failed),), everything)

    cards, findings, unproven = measured(machine, newest_only=newest_only), [], []
    busy = {card.address: card for card in newest.gpus if card.busy}
    for gpu, address in zip(machine.cards, everything, strict=True):
        if address in cards:
            own = [*_card(machine, *cards[address]), *_with_others(machine, address, newest_only)]
        elif address in busy:
            message = f"The {gpu} was left alone, since it is in use by {', '.join(busy[address].busy[:5])}."
            own = [Finding("gpu-not-measured", "info", message, "Run again when it is idle.")]
        else:
            own = [software.failure(newest, f"Finding the {gpu}", "the driver does not list it")]
        findings += own
        if address not in cards or any(finding.severity == "error" for finding in own):
            unproven.append(address)
    if any(finding.severity == "error" for finding in findings):
        return Verdict("failed", "", tuple(dict.fromkeys(findings)), tuple(unproven))
    if unproven:
        return Verdict("not verified", "a card was busy", tuple(findings), tuple(unproven))
    return Verdict("verified", "", tuple(findings))


def earlier(machine: Machine, result: Result, card: Card) -> list[tuple[Result, Card]]:
    """The same card's measurements before this one, newest first, with any stack."""
    older = machine.results[machine.results.index(result) + 1 :]
    return [(one, same) for one in older for same in one.gpus if same.uuid == card.uuid and same["fp32"].rate]


def _card(machine: Machine, result: Result, card: Card) -> Iterator[Finding]:
    yield from software.judge(result, card)
    yield from speed.judge(machine, card)
    for before, same in earlier(machine, result, card)[:1]:
        if rates := speed.slower(card, [same], list(RATES), _SINCE_LAST):
            changed = [part for part, value in result.stack.items() if before.stack.get(part) != value]
            fix = (
                f"Since then these changed: {', '.join(changed)}." if changed else "Check its link, cooling and power."
            )
            yield Finding(
                "slower-than-before", "warning", f"The {card} is slower than on {before.time[:10]}: {rates}.", fix
            )


def _with_others(machine: Machine, address: str, newest_only: bool) -> Iterator[Finding]:
    """A failure between cards counts against each of them, until they have been tried together again."""
    results = list(_valid_results(machine, newest_only))
    names = {gpu.address: str(gpu) for gpu in machine.cards}
    latest = {(peer.source, peer.target): peer for result in reversed(results) for peer in result.peers}
    for pair, peer in latest.items():
        if peer.failed and address in pair:
            message = f"A copy from the {names.get(peer.source, peer.source)} to {peer.target} failed: {peer.failed}."
            fix = f"Multi-GPU jobs would fail or corrupt data. {_between_cards(machine)}"
            yield Finding("peer-copy-failed", "error", message, fix)
    took_part = (one for one in results if any(card.address == address and not card.busy for card in one.gpus))
    if failure := next((one.all_reduce.failed for one in took_part if one.all_reduce), None):
        fix = f"Training on several cards would fail too. {_between_cards(machine)}"
        yield Finding("all-reduce-failed", "error", f"An NCCL all-reduce over the cards failed: {failure}.", fix)


def _between_cards(machine: Machine) -> str:
    if path := wear.peer_path(machine):
        return f"{path} Turn off ACS in the BIOS, or boot with iommu=pt."
    return "Neither the IOMMU nor ACS is in the way. Set NCCL_P2P_DISABLE=1 for jobs, and try another dlbox_driver."


def against_twins(fleet: Mapping[str, Machine]) -> dict[str, list[Finding]]:
    """For each host, its cards that lag behind the fleet's identical ones. Copies depend on the slot, not the card."""
    models: dict[object, list[tuple[str, Card]]] = {}
    for host, machine in fleet.items():
        for _, card in (if_known(partial(measured, machine)) or {}).values():
            models.setdefault((card.name, card["device"].sms, card["device"].bus_bits), []).append((host, card))
    findings: dict[str, list[Finding]] = {host: [] for host in fleet}
    for twins in models.values():
        for host, card in twins:
            others = [other for _, other in twins if other is not card]
            if rates := speed.slower(card, others, [*speed.PRODUCTS, "memory"], _AGAINST_TWINS):
                message = f"The {card} is slower than the fleet's {len(others)} like it: {rates}."
                fix = "Compare their cooling, power limits and CUDA versions."
                findings[host].append(Finding("slower-than-twins", "warning", message, fix))
    return findings

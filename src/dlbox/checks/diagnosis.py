"""Every finding about a host, for the doctor, the report and the end of a deploy alike."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from dlbox.checks import (
    Finding,
    advice,
    alike,
    blockers,
    display,
    driver,
    hardware,
    kernel_log,
    kernel_trial,
    leftovers,
    libraries,
    live,
    packages,
    security_fixes,
    services,
    upkeep,
    wear,
)
from dlbox.checks.verdict import against_twins, measured, obstacle, verdict
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Conflict, Stack
from dlbox.plan.systems import require_deployable
from dlbox.records.machine import Machine
from dlbox.settings import Settings
from dlbox.unknown import Unknown, Unreadable, if_known

SEVERITIES = ("error", "warning", "info")


@dataclass
class Examination:
    """What was found out about one host. `machine` is None if it could not be read."""

    findings: list[Finding] = field(default_factory=list)
    machine: Machine | None = None
    stack: Stack | None = None
    groups: tuple[str, ...] = ()
    # The kernel and driver updates that the freeze holds back, in words.
    updates: list[str] = field(default_factory=list)

    @property
    def is_adopted(self) -> bool:
        """Whether dlbox looks after it, and can."""
        is_out_of_reach = any(finding.code in ("watched", "no-root") for finding in self.findings)
        return not is_out_of_reach and bool(if_known(lambda: self.machine and self.machine.has_met_dlbox))

    @property
    def has_whole_stack(self) -> bool:
        """Whether it is meant to have CUDA from dlbox, and so to be like its peers and to pass the benchmark."""
        is_watched = any(finding.code == "watched" for finding in self.findings)
        return not is_watched and (self.stack is None or bool(self.stack.toolkits))


def diagnose(machine: Machine, settings: Settings, stack: Stack | None) -> list[Finding]:
    """
    Every finding, worst first. With no stack, as when none fits, it tells what can be told without one. A check that
    needs something unknown ends there, and the others go on.
    """
    found = [unseen_finding(machine, unknown) for unknown in machine.unseen]
    for check in _checks(machine, settings, stack):
        with suppress(Unreadable):
            found.extend(check())
    return worst_first(advice.checked(found, machine))


def unseen_finding(machine: Machine, unknown: Unknown) -> Finding:
    """The finding for something that could not be read, so that such a host is not called healthy."""
    fix = "Whatever depends on that was not checked. Mend it, and look again."
    return Finding("unseen", "error" if machine.lacks(unknown) else "warning", f"{unknown}.", fix)


def _checks(machine: Machine, settings: Settings, stack: Stack | None) -> Iterator[Callable[[], Iterable[Finding]]]:
    """Each check as a function, so that one which raises Unreadable does not stop the others."""
    proven = if_known(lambda: frozenset(() if obstacle(machine) else measured(machine))) or frozenset()
    yield lambda: hardware.judge(machine, settings, skip_links=proven)
    yield from (partial(check, machine) for check in (kernel_log.judge, wear.judge, live.judge, driver.reboot_pending))
    yield lambda: kernel_trial.judge(machine)
    yield lambda: driver.mismatch(machine) if machine.cards else ()
    yield from (partial(check, machine) for check in (upkeep.system, upkeep.disks, display.judge))
    if not if_known(lambda: machine.cards):
        return
    yield lambda: upkeep.holds(machine)
    if if_known(lambda: is_supported(machine)):
        yield lambda: packages.judge(machine, settings, stack)
    yield from _software(machine, settings, stack)
    yield lambda: verdict(machine).findings


def is_supported(machine: Machine) -> bool:
    try:
        require_deployable(machine.os)
    except Conflict:
        return False
    return True


def _software(machine: Machine, settings: Settings, stack: Stack | None) -> Iterator[Callable[[], Iterable[Finding]]]:
    try:
        cards = Cards(machine.cards, settings)
    except Conflict:
        return
    yield lambda: driver.judge(machine, settings, cards)
    yield lambda: upkeep.driver_branch(machine, cards)
    yield lambda: security_fixes.from_own_lists(machine)
    yield lambda: leftovers.judge(machine, settings)
    yield lambda: leftovers.login_scripts(machine)
    yield lambda: services.judge(machine, settings)
    yield lambda: libraries.judge(machine, cards, stack)
    yield lambda: blockers.boot_space(machine, "warning")
    if stack:
        yield lambda: blockers.driver_change(machine, stack)
        yield lambda: blockers.disk_space(machine, stack, blockers.STEPS)
        yield lambda: driver.reboot(machine, settings, stack)


def across(fleet: Mapping[str, Machine], groups: Mapping[str, Collection[str]]) -> dict[str, list[Finding]]:
    """What shows only when hosts are compared."""
    found = against_twins(fleet)
    whole = {name: machine for name, machine in fleet.items() if not any(map(machine.lacks, machine.unseen))}
    for host, finding in (*hardware.across_boards(whole), *alike.judge(whole, groups)):
        found[host].append(finding)
    return found


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))

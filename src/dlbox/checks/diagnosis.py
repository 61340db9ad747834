"""Every finding about a host, for the doctor, the report and the end of a deploy alike."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from dlbox.checks import (
    DEPLOY,
    Finding,
    alike,
    blockers,
    driver,
    hardware,
    kernel_log,
    leftovers,
    libraries,
    live,
    packages,
    services,
    wear,
)
from dlbox.checks.verdict import against_twins, measured, obstacle, verdict
from dlbox.machine import Machine
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Conflict, Stack
from dlbox.plan.systems import require_deployable
from dlbox.settings import Settings

SEVERITIES = ("error", "warning", "info")


@dataclass
class Examination:
    """`machine` is None for a host that could not be read."""

    findings: list[Finding] = field(default_factory=list)
    machine: Machine | None = None
    stack: Stack | None = None
    groups: tuple[str, ...] = ()
    # The kernel and driver updates that the freeze holds back, in words.
    updates: list[str] = field(default_factory=list)


def diagnose(machine: Machine, settings: Settings, stack: Stack | None) -> list[Finding]:
    """With no stack, as when none fits, it tells what can be told without one."""
    proven = frozenset(() if obstacle(machine) else measured(machine))
    found = list(hardware.judge(machine, settings, skip_links=proven))
    found += [*kernel_log.judge(machine), *wear.judge(machine), *live.judge(machine), *driver.reboot_pending(machine)]
    if machine.cards and _is_supported(machine):
        found += [*packages.judge(machine, settings, stack), *_software(machine, settings, stack)]
        found += verdict(machine).findings
    return worst_first(found)


def _is_supported(machine: Machine) -> bool:
    """Elsewhere, findings whose fix is a deploy would advise what is then refused."""
    try:
        require_deployable(machine.os)
    except Conflict:
        return False
    return True


def _software(machine: Machine, settings: Settings, stack: Stack | None) -> Iterator[Finding]:
    try:
        cards = Cards(machine.cards, settings)
    except Conflict:
        return
    yield from driver.judge(machine, settings, cards)
    yield from leftovers.judge(machine, settings)
    yield from services.judge(machine, settings)
    yield from libraries.judge(machine, cards, stack)
    yield from blockers.boot_space(machine, "warning")
    if stack:
        yield from blockers.driver_change(machine, stack)
        yield from blockers.disk_space(machine, stack, blockers.STEPS)
        yield from driver.reboot(machine, settings, stack)


def without_deploy(findings: Iterable[Finding], instead: str) -> list[Finding]:
    """For a host where a deploy is known not to help. A warning that comes before that advice stays."""
    return [replace(one, fix=one.fix.partition(DEPLOY)[0] + instead) if DEPLOY in one.fix else one for one in findings]


def across(fleet: Mapping[str, Machine], groups: Mapping[str, Collection[str]]) -> dict[str, list[Finding]]:
    """What shows only when hosts are compared."""
    found = against_twins(fleet)
    for host, finding in (*hardware.across_boards(fleet), *alike.judge(fleet, groups)):
        found[host].append(finding)
    return found


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))

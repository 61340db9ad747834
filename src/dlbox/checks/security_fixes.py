"""The security fixes of the kernel and the driver that the freeze holds back."""

from collections.abc import Iterator, Mapping, Sequence

from dlbox import paths
from dlbox.checks import Finding, TakeUpdate
from dlbox.plan import driver_packages, updates
from dlbox.plan.archive import Archive
from dlbox.plan.updates import Update
from dlbox.records.machine import Machine
from dlbox.unknown import required

OVERDUE_DAYS = 30


def from_own_lists(machine: Machine) -> Iterator[Finding]:
    """As `judge`, from the package lists that the host already has, with no server asked."""
    present = driver_packages.installed(machine)
    if paths.DRIVER_PIN in machine.files and present and present.managed:
        archive = Archive(required(machine.security_updates).offers)
        yield from judge(machine, list(updates.waiting(machine, archive, present)), {})


def judge(machine: Machine, waiting: Sequence[Update], published: Mapping[str, int]) -> Iterator[Finding]:
    """
    The finding that security fixes are waiting. `published` gives the age in days of each package's URL, where a
    server has been asked. A fix that apt may take by itself is named only once it is overdue, as on a host that has
    unattended-upgrades turned off.
    """
    if not (fixes := [one for one in waiting if one.is_security]):
        return
    own = required(machine.security_updates)
    ages = [published.get(one.offer.url, 0) for one in fixes]
    # The host's own records are of the kernel's image and the driver's library.
    for name, package in machine.packages.items():
        if any(one.part == ("kernel" if name.startswith("linux-") else "driver") for one in fixes):
            is_behind = any(one.name == name and one.version != package.version for one in own.offers)
            ages += [own.days_waiting.get((name, package.version), 0), own.days_listed[name] if is_behind else 0]
    days, names = max(ages), " and ".join(dict.fromkeys(f"{one.part} {one.version}" for one in fixes))
    if days <= OVERDUE_DAYS and all(one.flows for one in fixes):
        return
    message = f"Security fixes have waited {days} {'day' if days == 1 else 'days'}: {names}."
    yield Finding("security-fix-held", "error" if days > OVERDUE_DAYS else "warning", message, TakeUpdate())

"""Fabric Manager, which cards on an NVSwitch need at exactly the driver's version."""

import re
from collections.abc import Callable

from dlbox import versions
from dlbox.plan.archive import Archive
from dlbox.plan.stack import DriverChoice
from dlbox.records.machine import Machine
from dlbox.records.packages import Offer, Package

NAME = r"nvidia-fabricmanager(-\d+)?"


def installed(machine: Machine) -> Package | None:
    return next(
        (one for one in machine.packages.values() if re.fullmatch(NAME, one.name) and not one.transitional), None
    )


def has_switch(machine: Machine) -> bool:
    return machine.has_nvswitch or _has_subnet(machine)


def _has_subnet(machine: Machine) -> bool:
    """
    Whether the host has several B100, B200 or B300 cards. Their switches are not on the PCI bus, and are managed as an
    InfiniBand subnet.
    """
    return sum(bool(re.search(r"\bB[123]00\b", gpu.name)) for gpu in machine.cards) > 1


def prerequisites_missing(machine: Machine) -> tuple[str, ...]:
    """What the manager cannot start without, and dlbox does not provide."""
    return machine.modules.fabric_lacks if _has_subnet(machine) else ()


def is_needed(machine: Machine) -> bool:
    """Whether the host has a switch, or a manager that someone installed and that must be kept in step."""
    return has_switch(machine) or installed(machine) is not None


def is_lacking(machine: Machine, driver: DriverChoice) -> bool:
    have = installed(machine)
    return is_needed(machine) and driver.managed and not (have and versions.upstream(have.version) == driver.version)


def offer(archive: Archive, driver: DriverChoice) -> Offer | None:
    """The manager's package for this driver, if there is one. Ubuntu's works only with a -server driver."""
    names = (name for source, name in archive.index if source == driver.source and re.fullmatch(NAME, name))
    listed = (one for name in names for one in reversed(archive.listed(name, driver.source)) if not one.transitional)
    found = (one for one in listed if versions.upstream(one.version) == driver.version)
    return next((one for one in found if "-server" not in one.depends or "server" in driver.series), None)


def problem(machine: Machine, archive: Callable[[], Archive], driver: DriverChoice) -> str | None:
    if is_lacking(machine, driver) and not offer(archive(), driver):
        need = "needs Fabric Manager" if has_switch(machine) else "has Fabric Manager, which you may remove"
        return f"this host {need}, and the source of driver {driver.version} has none for it"
    return None

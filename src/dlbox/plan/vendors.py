"""Machines whose driver is someone else's to look after."""

import re

from dlbox import paths
from dlbox.plan import driver_packages
from dlbox.records.machine import Machine
from dlbox.settings import Settings

# Each vendor's own metapackages, and the mark in the versions of its builds of Ubuntu's packages.
_MARKS = {
    "Lambda Stack": (("lambda-stack-cuda",), "lambda"),
    "System76": (("system76-driver-nvidia",), r"pop\d|system76"),
}


def owner(machine: Machine) -> str | None:
    """The vendor who ships the driver as part of a whole that it tests."""
    if machine.os.dgx:
        return f"DGX OS ({machine.os.dgx})"
    for vendor, (metapackages, mark) in _MARKS.items():
        has_its_build = any(re.search(mark, one.version) for one in driver_packages.members(machine))
        if has_its_build or any(name in machine.packages for name in metapackages):
            return vendor
    return None


def why_hands_off(machine: Machine, settings: Settings) -> str | None:
    """Why dlbox neither installs, moves nor freezes the driver, if it does not."""
    if vendor := owner(machine):
        return f"{vendor} owns the driver"
    if machine.os.is_arm:
        return "dlbox installs no driver on Arm"
    return "dlbox_driver is False" if settings.driver is False else None


def has_nvidias_repository(machine: Machine) -> bool:
    return any("/cuda/" in one.uri for one in machine.sources)


def keeps_repositories(machine: Machine, settings: Settings) -> bool:
    """Whether apt's sources and pins are left as the vendor has them. Only dlbox_cuda_repo = True adds NVIDIA's."""
    is_ours = any(one.file == paths.REPO_SOURCE for one in machine.sources)
    return bool(owner(machine)) and not (settings.cuda_repo and (is_ours or not has_nvidias_repository(machine)))

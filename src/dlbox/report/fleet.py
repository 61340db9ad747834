"""The fleet as rows: one for each host, worst first. The page, the JSON and the CSV all start here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from dlbox.catalog import FRAMEWORKS
from dlbox.checks.diagnosis import Examination
from dlbox.checks.verdict import verdict
from dlbox.records.machine import Machine
from dlbox.report import survey, usage
from dlbox.text import printable
from dlbox.unknown import if_known, required

COLUMNS = {
    "host": "Host",
    "status": "Status",
    "cards": "Cards",
    "driver": "Driver",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "frameworks": "Frameworks",
    "bios": "BIOS",
    "reboot_pending": "Reboot pending",
    "verdict": "Benchmark",
}
STATUSES = ("unreachable", "error", "warning", "ok")
_REBOOTS = ("reboot-needed", "reboot-pending")
_FORMAT = 1

T = TypeVar("T")


def status(host: Examination) -> str:
    found = {word for finding in host.findings for word in (finding.code, finding.severity)}
    return next((word for word in STATUSES if word in found), "ok")


def worst_first(fleet: Mapping[str, Examination]) -> dict[str, Examination]:
    return dict(sorted(fleet.items(), key=lambda item: (STATUSES.index(status(item[1])), item[0])))


def row(name: str, host: Examination) -> dict[str, Any]:
    """A host's row, with what is installed and not what is planned. None is unknown or absent."""
    values: dict[str, Any] = {**dict.fromkeys(COLUMNS), "host": name, "status": status(host)}
    if machine := host.machine:
        values |= {
            "cards": if_known(lambda: _cards(machine)),
            "driver": if_known(lambda: machine.driver.library),
            "cuda": if_known(lambda: machine.cuda.version),
            "cudnn": if_known(lambda: _cudnn(machine)),
            "frameworks": if_known(lambda: _frameworks(machine)),
            "bios": if_known(lambda: machine.firmware.version),
            "reboot_pending": any(finding.code in _REBOOTS for finding in host.findings),
            "verdict": None if if_known(lambda: machine.cards) == () else verdict(machine).status,
        }
    return values


def _cards(machine: Machine) -> str:
    counts = Counter(gpu.name for gpu in machine.gpus)
    return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in counts.items())


def _cudnn(machine: Machine) -> str | None:
    """That of the default toolkit, or else the system's."""
    return machine.cudnn.header or next((one.version for one in machine.cudnn.installs if one.home == "/usr"), None)


def _frameworks(machine: Machine) -> str:
    return ", ".join(f"{FRAMEWORKS[name]} {venv.packages.get(name, '?')}" for name, venv in machine.venvs.items())


def part_of(host: Examination, get: Callable[[Machine], T]) -> T | None:
    """Something about a host, or None if that or the whole host could not be read. The findings give the cause."""
    return if_known(partial(get, host.machine)) if host.machine else None


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(str(value or ""))


def as_json(fleet: Mapping[str, Examination]) -> dict[str, Any]:
    hosts = {}
    for name, host in worst_first(fleet).items():
        hosts[name] = row(name, host) | {
            "findings": [finding.to_json() for finding in host.findings],
            "survey": part_of(host, survey.of),
            "stack": host.stack.to_json() if host.stack else None,
            "gpus": [gpu.to_json() for gpu in part_of(host, lambda machine: machine.gpus) or ()],
            "pcie": [device.to_json() for device in part_of(host, lambda machine: machine.pcie) or ()],
            "results": [result.stored for result in part_of(host, lambda machine: machine.results) or ()],
            "usage": part_of(host, lambda machine: usage.to_json(machine.status)),
            "updates": host.updates,
            "recent_changes": [one.to_json() for one in part_of(host, lambda machine: required(machine.recent)) or ()],
        }
    return {"format": _FORMAT, "hosts": hosts}


def as_csv(fleet: Mapping[str, Examination]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow([*COLUMNS, "findings"])
    for name, host in worst_first(fleet).items():
        codes = " ".join(dict.fromkeys(finding.code for finding in host.findings if finding.severity != "info"))
        cells = (cell(value).replace("\n", " ") for value in (*row(name, host).values(), codes))
        # A spreadsheet would run a cell that starts like this as a formula.
        writer.writerow([f"'{text}" if re.match(r"\s*[=+\-@]", text) else text for text in cells])
    return output.getvalue()

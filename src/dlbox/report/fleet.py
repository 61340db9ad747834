"""The fleet as rows: one for each host, worst first. The page, the JSON and the CSV all start here."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

from dlbox.catalog import FRAMEWORKS
from dlbox.checks.diagnosis import Examination
from dlbox.checks.verdict import verdict
from dlbox.report import usage
from dlbox.text import printable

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


def status(host: Examination) -> str:
    found = {word for finding in host.findings for word in (finding.code, finding.severity)}
    return next((word for word in STATUSES if word in found), "ok")


def worst_first(fleet: Mapping[str, Examination]) -> dict[str, Examination]:
    return dict(sorted(fleet.items(), key=lambda item: (STATUSES.index(status(item[1])), item[0])))


def row(name: str, host: Examination) -> dict[str, Any]:
    """What is installed, not what is planned. None is unknown or absent."""
    values: dict[str, Any] = {**dict.fromkeys(COLUMNS), "host": name, "status": status(host)}
    if machine := host.machine:
        names = [gpu.name for gpu in machine.gpus]
        installed = (f"{FRAMEWORKS[key]} {venv.packages.get(key, '?')}" for key, venv in machine.venvs.items())
        values |= {
            "cards": ", ".join(f"{names.count(one)} x {one}".removeprefix("1 x ") for one in dict.fromkeys(names)),
            "driver": machine.driver.library,
            "cuda": machine.cuda.version,
            "cudnn": machine.cudnn.header,
            "frameworks": ", ".join(installed),
            "bios": machine.firmware.version,
            "reboot_pending": any(finding.code in _REBOOTS for finding in host.findings),
            "verdict": verdict(machine).status if machine.cards else None,
        }
    return values


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(str(value or ""))


def as_json(fleet: Mapping[str, Examination]) -> dict[str, Any]:
    hosts = {}
    for name, host in worst_first(fleet).items():
        machine = host.machine
        hosts[name] = row(name, host) | {
            "findings": [finding.to_json() for finding in host.findings],
            "stack": host.stack.to_json() if host.stack else None,
            "gpus": [gpu.to_json() for gpu in machine.gpus] if machine else [],
            "pcie": [device.to_json() for device in machine.pcie] if machine else [],
            "results": [result.stored for result in machine.results] if machine else [],
            "usage": usage.to_json(machine) if machine else None,
            "updates": host.updates,
            "recent_changes": [change.to_json() for change in machine.recent] if machine else [],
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

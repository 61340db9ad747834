"""The fleet as one HTML page that needs nothing else."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dlbox.checks.diagnosis import Examination
from dlbox.checks.verdict import earlier, stack_of
from dlbox.machine import Machine
from dlbox.report import fleet as table
from dlbox.report import measurements, tree, usage
from dlbox.text import printable


def render(fleet: Mapping[str, Examination]) -> str:
    environment = Environment(
        loader=PackageLoader("dlbox.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    hosts = [_host(name, host) for name, host in table.worst_first(fleet).items()]
    return environment.get_template("fleet.html").render(
        hosts=hosts,
        columns=table.COLUMNS,
        statuses=table.STATUSES,
        counts=Counter(host["row"]["status"] for host in hosts),
        time=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
    )


def _host(name: str, host: Examination) -> dict[str, Any]:
    machine = host.machine
    return {
        "row": {column: table.cell(value) for column, value in table.row(name, host).items()},
        "about": [machine.os.name, machine.firmware.board, machine.driver.running_kernel] if machine else [],
        "summary": usage.summary(machine) if machine else "",
        "uses": usage.cards(machine) if machine else [],
        "updates": host.updates,
        "recent": [one for one in machine.recent if "apt's package lists" not in one.change][:6] if machine else [],
        "findings": host.findings,
        "reasons": host.stack.reasons if host.stack else (),
        "tree": tree.nodes(machine) if machine and machine.pcie else [],
        "cards": _cards(machine) if machine else [],
        "totals": list(measurements.box(machine.results[0])) if machine and machine.results else [],
    }


def _cards(machine: Machine) -> list[dict[str, Any]]:
    """Each card's latest measurement, even if the stack has changed since."""
    latest = {
        card.address: (result, card) for result in reversed(machine.results) for card in result.gpus if card.tests
    }
    return [
        {
            "name": str(card),
            "date": result.time[:10],
            "current": result.stack == stack_of(machine),
            "rates": [
                (
                    rate,
                    [
                        (one.time[:10], past)
                        for one, same in earlier(machine, result, card)
                        if (past := same[rate.name].rate)
                    ],
                )
                for rate in measurements.rates(machine, card)
            ],
            "details": list(measurements.details(card)),
        }
        for _, (result, card) in sorted(latest.items())
    ]

"""The fleet as one HTML page that needs nothing else."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dlbox.checks import codes
from dlbox.checks.diagnosis import Examination
from dlbox.checks.verdict import earlier, stack_of
from dlbox.records.journal import REFRESH_LISTS
from dlbox.records.machine import Machine
from dlbox.records.results import Card, Result
from dlbox.report import fleet as table
from dlbox.report import measurements, survey, tree, usage
from dlbox.report.commands import Commands
from dlbox.text import printable
from dlbox.unknown import required

# More would push the hosts that need attention off a phone's first screen.
_MOST_FREE_HOSTS = 5
# With one of these findings, a card that nobody is using would not run a job either.
_STOP_JOBS = (
    "cuda-fails",
    "smi-hung",
    "uvm-missing",
    "uvm-suspended",
    "uvm-hmm",
    "compute-prohibited",
    "device-denied",
)


def render(fleet: Mapping[str, Examination], commands: Commands | None = None) -> str:
    environment = Environment(
        loader=PackageLoader("dlbox.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["meanings"] = {one.code: one.means for group in codes.groups() for one in group.codes}
    in_order = enumerate(table.worst_first(fleet).items(), 1)
    hosts = [{"id": f"host-{number}", **_host(name, host, commands)} for number, (name, host) in in_order]
    return environment.get_template("fleet.html").render(
        hosts=hosts,
        columns=table.COLUMNS,
        statuses=table.STATUSES,
        most_free=_MOST_FREE_HOSTS,
        counts=Counter(host["row"]["status"] for host in hosts),
        time=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
    )


def _host(name: str, host: Examination, commands: Commands | None) -> dict[str, Any]:
    def part(get: Callable[[Machine], Any]) -> Any:
        return table.part_of(host, get) or []

    uses, summary = (
        part(lambda machine: usage.cards(machine.status)),
        part(lambda machine: usage.summary(machine.status)),
    )
    free = [use for use in uses if use.is_free and not any(one.code in _STOP_JOBS for one in host.findings)]
    return {
        "row": {column: table.cell(value) for column, value in table.row(name, host).items()},
        "about": part(lambda machine: [machine.os.name, machine.firmware.board, machine.driver.running_kernel]),
        "summary": (commands or Commands()).completed(summary or "", name),
        "uses": uses,
        "free": free,
        "free_count": len(free),
        "serious": [one for one in host.findings if one.severity != "info"],
        "survey": table.part_of(host, survey.of) or {},
        "updates": host.updates,
        "recent": part(lambda machine: [one for one in required(machine.recent) if one.key != REFRESH_LISTS][:15]),
        "findings": host.findings,
        "reasons": host.stack.reasons if host.stack else (),
        "tree": part(lambda machine: machine.pcie and tree.nodes(machine)),
        "cards": part(_cards),
        "totals": part(lambda machine: machine.results and list(measurements.box(machine.results[0]))),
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
            "rates": [(rate, _past(machine, result, card, rate.name)) for rate in measurements.rates(machine, card)],
            "details": list(measurements.details(card)),
        }
        for _, (result, card) in sorted(latest.items())
    ]


def _past(machine: Machine, result: Result, card: Card, name: str) -> list[tuple[str, float]]:
    """The date and the rate of each earlier measurement of this card."""
    return [(one.time[:10], rate) for one, same in earlier(machine, result, card) if (rate := same[name].rate)]

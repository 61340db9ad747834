"""`dlbox bench`: run the benchmark now."""

import json
import math
import sys
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli.options import fleet_options

if TYPE_CHECKING:
    from dlbox.engine.session import Session
    from dlbox.machine import Machine


@click.command()
@click.argument("inventory")
@click.option("--soak", type=click.FloatRange(0, 1440), default=0, metavar="MINUTES", help="Hold the load this long.")
@click.option("--program", "programs", multiple=True, help="Also run this CUDA program of the host's. Repeatable.")
@fleet_options
def bench(
    inventory: str, soak: float, programs: tuple[str, ...], limit: tuple[str, ...], data: dict[str, Any], as_json: bool
) -> None:
    """Measure and judge every idle GPU in INVENTORY. Exits 1 unless every card passed."""
    from dlbox.cli.fleet import visit

    # isort: split
    from dlbox.checks.verdict import Verdict, against_twins, obstacle, verdict
    from dlbox.engine import apply
    from dlbox.plan.systems import refuse_derivative
    from dlbox.report import terminal
    from dlbox.steps.benchmark import measurement

    if math.isnan(soak):
        raise click.BadParameter("It must be a number of minutes.", param_hint="--soak")

    def run(session: "Session") -> "Machine | str":
        if session.machine.cards:
            refuse_derivative(session.machine.os.derivative)
        if not obstacle(session.machine):
            click.echo(f"{session.name}: measuring", err=True)
            apply.converge(session, [measurement(soak, programs)])
        return session.machine

    answers = visit(inventory, limit, data, run, str)
    machines = {name: one for name, one in answers.items() if not isinstance(one, str)}
    twins, hosts, console, passed = against_twins(machines), {}, terminal.console(), True
    for name, answer in answers.items():
        outcome = Verdict("not verified", answer) if isinstance(answer, str) else verdict(answer, newest_only=True)
        findings = [*outcome.findings, *twins.get(name, ())]
        ran = name in machines and not obstacle(machines[name]) and machines[name].results
        # A host with no card has nothing to prove.
        passed &= outcome.status == "verified" or (name in machines and not machines[name].cards)
        hosts[name] = {
            "verdict": outcome.status,
            "reason": outcome.reason,
            "findings": [finding.to_json() for finding in findings],
            "result": machines[name].results[0].stored if ran else None,
        }
        if not as_json:
            console.print(terminal.text(f"{name}: {outcome}", "bold" if outcome.status == "verified" else "bold red"))
            if ran:
                console.print(terminal.benchmark_table(machines[name]), terminal.findings_table(findings))
    if as_json:
        click.echo(json.dumps({"hosts": hosts}, indent=2))
    sys.exit(0 if passed else 1)

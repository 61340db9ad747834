"""`dlbox bench`: run the benchmark now."""

import math

import click

from dlbox.cli.runner import Runner, fleet_command, progress


@click.command()
@click.option("--soak", type=click.FloatRange(0, 1440), default=0, metavar="MINUTES", help="Hold the load this long.")
@click.option("--program", "programs", multiple=True, help="Also run this CUDA program of the host's. Repeatable.")
@fleet_command
def bench(runner: Runner, soak: float, programs: tuple[str, ...]) -> None:
    """Measure and judge every idle GPU in INVENTORY. Exits 1 unless every card passed."""
    if math.isnan(soak):
        raise click.BadParameter("It must be a number of minutes.", param_hint="--soak")
    fleet = runner.managed_fleet()
    from dlbox.commands.bench import Measured, compared, measure
    from dlbox.report import terminal

    hosts = compared(fleet.visit(lambda session: measure(session, soak, programs, progress), Measured.unreachable))
    console = terminal.console()
    for name, one in () if runner.as_json else hosts.items():
        console.print(
            terminal.text(f"{name}: {one.verdict}", "bold" if one.verdict.status == "verified" else "bold red")
        )
        if one.machine and one.result:
            console.print(terminal.benchmark_table(one.machine))
        if one.verdict.findings:
            console.print(terminal.findings_table(one.verdict.findings))
    runner.print_json({name: one.to_json() for name, one in hosts.items()})
    runner.finish(has_error=not all(one.has_passed for one in hosts.values()))

"""`dlbox status`: who is on which card."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from dlbox.cli.runner import Runner, fleet_command
from dlbox.report.commands import Commands
from dlbox.text import printable
from dlbox.unknown import required

if TYPE_CHECKING:
    from dlbox.records.status import HostStatus
    from dlbox.session import Session


@click.command()
@click.option("--free", is_flag=True, help="List only the cards that nobody is using.")
@click.option("--watch", is_flag=True, help="Refresh over open connections, until Ctrl-C.")
@click.option("--every", type=click.IntRange(1, 86400), default=2, metavar="SECONDS", help="How often.  [default: 2]")
@fleet_command
def status(runner: Runner, free: bool, watch: bool, every: int) -> None:
    """
    Show each card's load and jobs, and whether its host can be rebooted. Changes nothing, and needs no sudo.
    It uses sudo if it has the password or needs none. Without that, jobs are known only from the driver's own list, so
    a host is called idle only "as far as this user can see".

    In the JSON, a host has `error`, `summary`, `safe_to_reboot`, `holds` and `cards`. A hold has `id`, `user`,
    `reason`, `until` and `pid`. A card has `index`, `address`, `uuid`, `model`, `load_percent`, `memory_used_mib`,
    `memory_mib`, `temperature_c`, `free` and `jobs`, each with its number of `workers`. With `--watch`, each refresh is
    one line.
    """
    fleet = runner.fleet(needs_root=False)
    from dlbox.facts.status import STATUS

    def look(session: "Session") -> "HostStatus | str":
        return required(session.reader.shell.ask(STATUS, needs_root=False))

    while True:
        answers = fleet.visit(look, str, stay_connected=watch)
        runner.print_json({name: _to_json(one, free) for name, one in answers.items()}, on_one_line=watch)
        if not runner.as_json:
            if watch:
                click.clear()
            click.echo("\n".join(_lines(answers, free, runner.commands)) or "No card is free.")
        if not watch:
            runner.finish(has_error=any(isinstance(one, str) or one.driver.is_mismatched for one in answers.values()))
        time.sleep(every)


def _to_json(answer: "HostStatus | str", only_free: bool) -> dict[str, object]:
    from dlbox.checks.driver import describe_mismatch
    from dlbox.report import usage

    if isinstance(answer, str):
        return {"error": answer, "summary": None, "safe_to_reboot": False, "cards": [], "holds": []}
    error = describe_mismatch(answer.driver) if answer.driver.is_mismatched else None
    return {"error": error, **usage.to_json(answer, only_free=only_free)}


def _lines(answers: Mapping[str, "HostStatus | str"], only_free: bool, commands: Commands) -> list[str]:
    from dlbox.report import usage

    uses = {name: usage.cards(one) for name, one in answers.items() if not isinstance(one, str)}
    width = max((len(use.gpu.name) for own in uses.values() for use in own), default=0)
    lines = []
    for name, one in answers.items():
        title = click.style(name, bold=True)
        if isinstance(one, str) or not only_free:
            words = commands.completed(one if isinstance(one, str) else usage.summary(one), name)
            lines.append(f"{title}: {printable(words)}")
        for use in (use for use in uses.get(name, ()) if use.is_free or not only_free):
            start = "{:2}  {:{}}  {:>4}  {:>16}  {:>5}  ".format(use.index, use.gpu.name, width, *use.cells)
            host = name.ljust(max(map(len, answers))) if only_free else ""
            lines += [printable(f"{host} {' ' * len(start) if n else start}{job}") for n, job in enumerate(use.lines)]
    return lines

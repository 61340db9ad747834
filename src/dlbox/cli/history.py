"""`dlbox history`: what dlbox has done to each host."""

from typing import TYPE_CHECKING

import click

from dlbox.cli.runner import Runner, fleet_command
from dlbox.unknown import required

if TYPE_CHECKING:
    from dlbox.records.journal import Run
    from dlbox.session import Session


@click.command()
@fleet_command
def history(runner: Runner) -> None:
    """
    List each host's runs, oldest first, and what they changed. Changes nothing.
    A run's name is the time at which it began and four random characters, and is the same on every host. Those four are
    enough to name it. In the JSON, a host has `error` and `runs`, and a run has `run`, `journalled`, `undone` and
    `changes`.
    """
    fleet = runner.fleet()
    from dlbox.facts.history import history as all_runs

    def look(session: "Session") -> "list[Run] | str":
        _ = session.machine  # so that the exit status tells of a CUDA that is dead
        return required(session.reader.ask(all_runs()))

    answers = fleet.visit(look, str)
    runner.print_json({name: _to_json(runs) for name, runs in answers.items()})
    for name, runs in () if runner.as_json else answers.items():
        click.secho(name, bold=True)
        lines = [runs] if isinstance(runs, str) else [line for run in runs for line in _lines(run)]
        runner.say("\n".join(f"  {line}" for line in lines or ["dlbox has changed nothing here."]), name)
    runner.finish(has_error=any(isinstance(runs, str) for runs in answers.values()))


def _to_json(runs: "list[Run] | str") -> dict[str, object]:
    if isinstance(runs, str):
        return {"error": runs, "runs": []}
    return {"error": None, "runs": [run.to_json() for run in runs]}


def _lines(run: "Run") -> list[str]:
    remark = " (undone)" if run.undone else ""
    if not run.is_journalled:
        remark = " (not in the journal, so it cannot be undone)"
    words = {0: "", None: " (unfinished)"}
    return [run.id + remark, *(f"    {one.change}{words.get(one.status, ' (failed)')}" for one in run.entries)]

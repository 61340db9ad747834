"""`dlbox undo`, `dlbox unmanage` and `dlbox prune`: each shows its changes, asks, and then makes them."""

import json
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli.options import F, fleet_options
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.engine.session import Session
    from dlbox.steps.context import Step


def _options(command: F) -> F:
    for option in (
        click.option("-y", "--yes", is_flag=True, help="Do not ask first."),
        click.option("--dry", is_flag=True, help="Only show what would change."),
        click.argument("inventory"),
    ):
        command = option(command)
    return fleet_options(command)


@click.command()
@click.option("--run", help="Its name, from `dlbox history`.  [default: the last run that still stands]")
@_options
def undo(run: str | None, **options: Any) -> None:
    """Reverse a run on each host in INVENTORY: its packages, files, links and venvs."""
    _show_and_make("undo", lambda module: module.step(run and run.strip()), **options)


@click.command()
@_options
def unmanage(**options: Any) -> None:
    """Remove dlbox's pins from each host in INVENTORY, and leave its stack working."""
    _show_and_make("unmanage", lambda module: module.STEP, **options)


@click.command()
@_options
def prune(**options: Any) -> None:
    """Delete the old venvs, toolkits, saved packages and caches that nothing uses on each host in INVENTORY."""
    _show_and_make("prune", lambda module: module.STEP, **options)


def _show_and_make(
    name: str,
    pick: Callable[[Any], "Step"],
    inventory: str,
    dry: bool,
    yes: bool,
    limit: tuple[str, ...],
    data: dict[str, Any],
    as_json: bool,
) -> None:
    from dlbox.cli.fleet import visit

    # isort: split
    from dlbox.engine import command
    from dlbox.engine.command import Report

    def look(session: "Session") -> Report:
        return command.look(session, step)

    def make(session: "Session") -> Report:
        return command.make(
            session, step, shown.get(session.name), lambda text: click.echo(f"[{session.name}] {text}", err=True)
        )

    step, shown = pick(import_module(f"dlbox.steps.{name}")), dict[str, Report]()
    if dry or not yes:
        shown = visit(inventory, limit, data, look, lambda why: Report(error=why))
        click.echo(printable("\n".join(command.grouped(shown))), err=as_json)
    ready = any(one.changes and not one.error for one in shown.values())
    reports = shown
    if not dry and (yes or (ready and click.confirm("Go on?", err=True))):
        reports = visit(inventory, limit, data, make, lambda why: Report(error=why))
        for host, report in reports.items():
            click.echo(printable(f"{host}: {report.outcome}"), err=as_json)
    if as_json:
        click.echo(json.dumps({"format": 1, "hosts": {host: one.to_json() for host, one in reports.items()}}, indent=2))
    sys.exit(any(one.error for one in reports.values()) * 1)

"""The last thing that a deploy prints: each host's steps, its stack, and what it still needs."""

import shlex
from collections.abc import Collection, Iterator

import click

from dlbox import paths, versions
from dlbox.checks import Finding
from dlbox.checks.diagnosis import across, diagnose
from dlbox.checks.verdict import verdict
from dlbox.engine import display
from dlbox.engine.session import Session
from dlbox.machine import Machine
from dlbox.plan import freeze, presence
from dlbox.plan.stack import Stack
from dlbox.steps.context import why_left_alone
from dlbox.text import duration, printable


def show_previews(sessions: Collection[Session], diff: bool) -> None:
    """Hosts with the same changes share one list."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for session in sessions:
        if session.coming or not session.progress.failure:
            groups.setdefault(tuple(display.lines(session.coming, "would", diff)), []).append(session.name)
    click.echo("--> Preview:", err=True)
    for lines, names in groups.items():
        click.echo(f"\n    {click.style(', '.join(names), bold=True)}:", err=True)
        click.echo(printable("\n".join(f"      {line}" for line in lines or ["nothing to change"])), err=True)
    click.echo(err=True)


def show(sessions: Collection[Session]) -> None:
    compared = across(
        {one.name: one.progress.machine for one in sessions if one.progress.machine},
        {one.name: one.connection.groups for one in sessions},
    )
    click.echo("--> Summary:", err=True)
    for session in sessions:
        progress = session.progress
        status = "changed" if progress.changed else "would change" if session.coming else "not changed"
        status = click.style(progress.failure, fg="red") if progress.failure else status
        click.echo(f"\n    {click.style(session.name, bold=True)}: {status}", err=True)
        rows = list(_steps(session))
        if progress.machine and session.is_solved and not progress.failure:
            rows += _state(session, progress.machine, compared[session.name])
        if rows:
            click.echo(printable("\n".join(f"      {label:12} {text}" for label, text in rows)), err=True)


def show_next(sessions: Collection[Session], inventory: str | None, seconds: float) -> None:
    if any(one.progress.changed for one in sessions):
        has_trouble = any(one.progress.failure and not one.progress.is_deferred for one in sessions)
        command = shlex.join(["dlbox", "doctor" if has_trouble else "status", inventory or "INVENTORY"])
        click.echo(f"\n    It took {duration(round(seconds))}. Next: {command}", err=True)


def _steps(session: Session) -> Iterator[tuple[str, str]]:
    progress = session.progress
    for label, wanted in (("Changed", True), ("Unchanged", False)):
        titles = [title for title, changed in progress.steps.items() if changed == wanted]
        if titles := [title for title in titles if wanted or title != progress.stopped_at]:
            yield label, ", ".join(titles)
    if progress.failure and progress.stopped_at:
        yield "Stopped at", progress.stopped_at
    yield from (("Ignored", failure) for failure in progress.ignored)


def _state(session: Session, machine: Machine, compared: list[Finding]) -> Iterator[tuple[str, str]]:
    stack, notes = session.stack(), (*verdict(machine).findings, *session.progress.findings)
    yield from _stack(machine, stack) if stack else [("", why_left_alone(machine))]
    for finding in (*diagnose(machine, session.settings, stack), *dict.fromkeys(session.progress.findings), *compared):
        if finding.severity != "info" or finding in notes:
            yield "Note" if finding.severity == "info" else "Still needed", str(finding)


def _stack(machine: Machine, stack: Stack) -> Iterator[tuple[str, str]]:
    lacking = presence.lacking(machine, stack)

    def where(part: object, place: str) -> str:
        return "not installed" if part in lacking else place

    for gpu in machine.gpus:
        yield "GPU", str(gpu) + ("" if gpu in machine.cards else f", left to {gpu.driver}")
    driver = stack.driver
    yield "Driver", f"{driver.version} {driver.flavour}, {where(driver, driver.source)}"
    if driver.managed and driver not in lacking and freeze.is_in_force(machine):
        yield "Frozen", f"{freeze.describe(machine, driver)}. dlbox_driver_updates = True takes their updates."
    for toolkit in stack.toolkits:
        place = paths.CUDA if toolkit.path == machine.cuda.default else toolkit.path
        yield "CUDA", f"{toolkit.version}, {where(toolkit, place)}"
    if stack.cudnn:
        yield "cuDNN", f"{versions.upstream(stack.cudnn.version)}, {where(stack.cudnn, stack.cudnn.source)}"
    for framework in stack.frameworks:
        activate = f"use: . {paths.HOME}/{framework.name}/bin/activate"
        yield framework.title, f"{framework.version} on Python {framework.python}, {where(framework, activate)}"
    yield "Benchmark", str(verdict(machine))

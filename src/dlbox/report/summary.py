"""The last thing that a deploy prints: each host's steps, its stack, and what it still needs."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress

import click

from dlbox import paths, versions
from dlbox.checks import Finding, driver, security_fixes
from dlbox.checks.advice import checked
from dlbox.checks.diagnosis import across, diagnose
from dlbox.checks.verdict import verdict
from dlbox.configuration import driver_pins
from dlbox.durations import in_words
from dlbox.plan import presence, vendors
from dlbox.plan.stack import Stack
from dlbox.records.machine import Machine
from dlbox.report import preview as display
from dlbox.report import survey
from dlbox.report.commands import again_with_reboot
from dlbox.session import Session
from dlbox.session.outcome import LastSeen, Outcome
from dlbox.steps.context import why_left_alone
from dlbox.text import printable
from dlbox.unknown import Unreadable


def show_previews(sessions: Collection[Session], diff: bool) -> None:
    """Print what a dry run would change. Hosts with the same changes share one list."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for session in sessions:
        if session.operation.coming or not session.outcome.stop:
            groups.setdefault(tuple(display.lines(session.operation.coming, "would", diff)), []).append(session.name)
    click.echo("--> Preview:", err=True)
    for lines, names in groups.items():
        click.echo(f"\n    {click.style(', '.join(names), bold=True)}:", err=True)
        click.echo(printable("\n".join(f"      {line}" for line in lines or ["nothing to change"])), err=True)
    click.echo(err=True)


def show(sessions: Collection[Session]) -> None:
    compared = across(
        {one.name: one.outcome.last_seen.machine for one in sessions if one.outcome.last_seen},
        {
            one.name: one.connection.groups
            for one in sessions
            if one.outcome.last_seen and one.outcome.last_seen.settings.cuda
        },
    )
    click.echo("--> Summary:", err=True)
    for session in sessions:
        outcome = session.outcome
        click.echo(f"\n    {click.style(session.name, bold=True)}: {_status(session)}", err=True)
        rows = list(_steps(outcome))
        rows += [("Put off", one.text) for one in outcome.put_off]
        if outcome.last_seen and not outcome.stop:
            rows += _state(outcome.last_seen, outcome.findings, compared[session.name])
        elif machine := session.reader.last_machine:
            rows += [
                ("Still needed", str(one))
                for one in _never_left_unsaid(machine)
                if one.message not in str(outcome.stop)
            ]
        if rows:
            click.echo(printable("\n".join(f"      {label:12} {text}" for label, text in rows)), err=True)


def show_next(sessions: Collection[Session], inventory: str | None, seconds: float) -> None:
    if waiting := [one.name for one in sessions if one.outcome.needs_consent]:
        click.echo(printable(f"\n    To reboot and finish: {again_with_reboot(waiting)}"), err=True)
    elif any(one.outcome.changed for one in sessions):
        has_trouble = any(one.outcome.has_error for one in sessions)
        command = shlex.join(["dlbox", "doctor" if has_trouble else "status", inventory or "INVENTORY"])
        click.echo(f"\n    It took {in_words(round(seconds))}. Next: {command}", err=True)


def _never_left_unsaid(machine: Machine) -> Iterator[Finding]:
    for check in (driver.mismatch, security_fixes.from_own_lists):
        with suppress(Unreadable):
            yield from checked(check(machine), machine)


def _status(session: Session) -> str:
    if session.outcome.stop:
        return click.style(str(session.outcome.stop), fg="red")
    if session.outcome.is_watched:
        return "only watched, since dlbox_manage is False"
    if session.outcome.needs_attention:
        return click.style(f"{'changed' if session.outcome.changed else 'not changed'}, and needs attention", fg="red")
    if session.outcome.changed:
        return "changed"
    return "would change" if session.operation.coming else "not changed"


def _steps(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """Steps that share a title are shown as one."""
    titles, changed = dict.fromkeys(step.title for step in outcome.begun), {step.title for step in outcome.changed}
    unfinished = outcome.unfinished.title if outcome.unfinished else None
    if changed:
        yield "Changed", ", ".join(title for title in titles if title in changed)
    if unchanged := [title for title in titles if title not in changed and title != unfinished]:
        yield "Unchanged", ", ".join(unchanged)
    if outcome.stop and unfinished:
        yield "Stopped at", unfinished
    yield from (("Ignored", str(stop)) for stop in outcome.ignored)


def _state(seen: LastSeen, of_steps: list[Finding], compared: list[Finding]) -> Iterator[tuple[str, str]]:
    machine, notes = seen.machine, (*verdict(seen.machine).findings, *of_steps)
    with suppress(Unreadable):  # a finding below says what could not be seen
        yield from _stack(machine, seen.stack) if seen.stack else [("", why_left_alone(machine))]
    for finding in (*diagnose(machine, seen.settings, seen.stack), *dict.fromkeys(of_steps), *compared):
        if finding.severity != "info" or finding in notes:
            yield "Note" if finding.severity == "info" else "Still needed", str(finding)


def _stack(machine: Machine, stack: Stack) -> Iterator[tuple[str, str]]:
    lacking = presence.lacking(machine, stack)

    def where(part: object, place: str) -> str:
        return "not installed" if part in lacking else place

    for gpu in machine.gpus:
        yield "GPU", str(gpu) + ("" if gpu in machine.cards else f", left to {gpu.driver}")
    chosen = stack.driver
    yield "Driver", f"{chosen.version} {chosen.flavour}, {where(chosen, chosen.source)}"
    if vendor := vendors.owner(machine):
        yield "Vendor", f"{vendor} owns the driver, so dlbox leaves that and its repositories alone."
    if chosen.managed and chosen not in lacking and driver_pins.is_in_force(machine):
        yield "Frozen", f"{driver_pins.describe(machine, chosen)}. dlbox_driver_updates = True takes their updates."
    for toolkit in stack.toolkits:
        place = paths.CUDA if toolkit.path == machine.cuda.default else toolkit.path
        yield "CUDA", f"{toolkit.version}, {where(toolkit, place)}"
    if stack.cudnn:
        others = f"; the host has {survey.cudnns(machine)}" if stack.cudnn in lacking and machine.cudnn.installs else ""
        yield "cuDNN", f"{versions.upstream(stack.cudnn.version)}, {where(stack.cudnn, stack.cudnn.source)}{others}"
    for framework in stack.frameworks:
        activate = f"use: . {paths.HOME}/{framework.name}/bin/activate"
        yield framework.title, f"{framework.version} on Python {framework.python}, {where(framework, activate)}"
    yield "Benchmark", str(verdict(machine))

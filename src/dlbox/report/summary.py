"""The last thing that a deploy prints: each host's steps, its stack, and what it still needs."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from textwrap import indent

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
from dlbox.report.commands import Commands, again, again_with_reboot
from dlbox.session import Session
from dlbox.session.outcome import LastSeen, Outcome
from dlbox.steps.context import why_left_alone
from dlbox.text import printable
from dlbox.unknown import Unreadable


def preview_lines(session: Session) -> list[str]:
    """What a playbook would change on a host."""
    lines = list(display.lines(session.operation.coming, "would", session.detail))
    if session.outcome.others:
        lines += ["other operations:", *(f"  would run {name}" for name in session.outcome.others)]
    return lines


def show_previews(sessions: Collection[Session]) -> None:
    """Print what a dry run would change. Hosts with the same changes share one list."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for session in sessions:
        if session.operation.coming or not session.outcome.stop:
            groups.setdefault(tuple(preview_lines(session)), []).append(session.name)
    click.echo("--> Preview:", err=True)
    for lines, names in groups.items():
        click.echo(f"\n    {click.style(', '.join(names), bold=True)}:", err=True)
        click.echo(printable("\n".join(f"      {line}" for line in lines or ["nothing to change"])), err=True)
    click.echo(err=True)


def show(sessions: Collection[Session], commands: Commands) -> None:
    """Print the summary among pyinfra's own output."""
    click.echo("--> Summary:", err=True)
    click.echo(indent("\n".join(lines(sessions, commands)), "    "), err=True)


def show_next(sessions: Collection[Session], commands: Commands, seconds: float) -> None:
    for words in what_next(sessions, commands, seconds):
        click.echo(f"\n    {words}", err=True)


def lines(sessions: Collection[Session], commands: Commands, *, is_dry: bool = False) -> Iterator[str]:
    seen = {one.name: one.outcome.last_seen for one in sessions if one.outcome.last_seen}
    compared = across(
        {name: one.machine for name, one in seen.items()},
        {one.name: one.connection.groups for one in sessions if one.name in seen and seen[one.name].settings.cuda},
    )
    for session in sessions:
        outcome, (status, colour) = session.outcome, _status(session, is_dry=is_dry)
        rows = list(_steps(outcome))
        if outcome.others and not is_dry:
            rows.append(("Also ran", f"{', '.join(outcome.others)}. An undo does not take these back."))
        rows += [("Put off", one.text) for one in outcome.put_off]
        if outcome.last_seen and not outcome.stop:
            rows += _state(outcome.last_seen, outcome.findings, compared[session.name])
        elif machine := session.reader.last_machine:
            unsaid = (one for one in _never_left_unsaid(machine) if one.message not in str(outcome.stop))
            rows += [("Still needed", str(one)) for one in unsaid]
        status = click.style(commands.completed(status, session.name), fg=colour)
        yield from ("", f"{click.style(session.name, bold=True)}: {status}")
        yield from (printable(commands.completed(f"  {label:12} {text}", session.name)) for label, text in rows)


def what_next(sessions: Collection[Session], commands: Commands, seconds: float) -> Iterator[str]:
    waiting = [one.name for one in sessions if one.outcome.needs_consent]
    if waiting:
        command = again_with_reboot(waiting, is_whole_fleet=len(waiting) == commands.host_count)
        yield printable(f"To reboot and finish: {command}")
    if any(one.outcome.last_act for one in sessions):
        yield printable(f"This machine reboots now. Afterwards, to finish and to prove the cards, run: {again()}")
    elif not waiting and any(one.outcome.changed for one in sessions):
        troubled = [one.name for one in sessions if one.outcome.has_error]
        command = commands.of("doctor", troubled) if troubled else commands.of("status")
        yield printable(f"It took {in_words(round(seconds))}. Next: {command}")


def _never_left_unsaid(machine: Machine) -> Iterator[Finding]:
    for check in (driver.mismatch, security_fixes.from_own_lists):
        with suppress(Unreadable):
            yield from checked(check(machine), machine)


def _status(session: Session, *, is_dry: bool) -> tuple[str, str | None]:
    """How the host has fared, in words, and their colour."""
    outcome = session.outcome
    has_changed = outcome.changed or (outcome.others and not is_dry)
    if outcome.stop:
        return str(outcome.stop), "yellow" if outcome.is_deferred else "red"
    if outcome.is_watched and not outcome.others:
        return "only watched, since dlbox_manage is False", None
    if outcome.needs_attention:
        return f"{'changed' if has_changed else 'not changed'}, and needs attention", "red"
    if has_changed:
        return "changed", None
    return "would change" if session.operation.coming or outcome.others else "not changed", None


def _steps(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """The rows that list the steps, of which those that share a title are shown as one."""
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

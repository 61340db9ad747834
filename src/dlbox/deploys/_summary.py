"""The last thing that a deploy prints: each host's stack, and what it still needs."""

from collections.abc import Collection, Iterator

import click

from dlbox import paths, versions
from dlbox.checks.diagnosis import across, diagnose
from dlbox.checks.verdict import verdict
from dlbox.deploys._session import Session
from dlbox.machine import Machine
from dlbox.plan import freeze
from dlbox.plan.stack import Stack
from dlbox.text import printable


def show(sessions: Collection[Session]) -> None:
    compared = across({session.host.name: session.last[0] for session in sessions if session.last})
    click.echo("--> Summary:", err=True)
    for session in sorted(sessions, key=lambda session: session.host.name):
        name = click.style(session.host.name, bold=True)
        if session.failure:
            click.echo(f"\n    {name}: {click.style(session.failure, fg='red')}", err=True)
        elif session.last:
            machine, stack = session.last
            status = "changed" if session.changed else "not changed"
            click.echo(f"\n    {name}: {status}", err=True)
            rows = list(_rows(machine, stack)) if stack else [("", session.why_left_alone)]
            notes = verdict(machine).findings
            for finding in (*diagnose(machine, session.settings, stack), *compared[session.host.name]):
                if finding.severity != "info" or finding in notes:
                    rows.append(("Note" if finding.severity == "info" else "Still needed", str(finding)))
            for label, text in rows:
                click.echo(printable(f"      {label:12} {text}"), err=True)


def _rows(machine: Machine, stack: Stack) -> Iterator[tuple[str, str]]:
    def where(installed: object, place: str) -> str:
        return place if installed else "not installed"

    for gpu in machine.gpus:
        yield "GPU", str(gpu) + ("" if gpu in machine.cards else f", left to {gpu.driver}")
    driver = stack.driver
    yield "Driver", f"{driver.version} {driver.flavour}, {where(not driver.install, driver.source)}"
    if driver.managed and not driver.install and freeze.is_in_force(machine):
        yield "Frozen", f"{freeze.describe(machine, driver)}. dlbox_driver_updates = True takes their updates."
    for toolkit in stack.toolkits:
        place = paths.CUDA if toolkit.path == machine.cuda.default else toolkit.path
        yield "CUDA", f"{toolkit.version}, {where(not toolkit.install, place)}"
    if stack.cudnn:
        yield (
            "cuDNN",
            f"{versions.upstream(stack.cudnn.version)}, {where(stack.cudnn.adopted, stack.cudnn.source)}",
        )
    for framework in stack.frameworks:
        activate = f". {paths.HOME}/{framework.name}/bin/activate"
        yield (
            framework.title,
            f"{framework.version} on Python {framework.python}, {where(framework.adopted, f'use: {activate}')}",
        )
    yield "Benchmark", str(verdict(machine))

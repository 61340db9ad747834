"""Whether a bare host could still get the stack that a host has."""

from collections.abc import Iterator

from dlbox.engine import compare
from dlbox.engine.session import Session
from dlbox.plan import pinning, torch
from dlbox.plan.stack import Stack
from dlbox.remote.probe import Probe
from dlbox.remote.script import Script
from dlbox.steps import venvs
from dlbox.text import without_passwords


def unavailable(session: Session, stack: Stack) -> Iterator[str]:
    machine = session.machine
    yield from pinning.gone(stack, session.repositories.offers(machine))
    for choice in stack.frameworks:
        pins, python = pinning.pins(machine, choice.name), f"{machine.venvs[choice.name].path}/bin/python"
        script = Script("read/on-index", python, torch.index_of(session.settings, pins), *pins)
        probe = Probe("script", (venvs.online(compare.context(session), script),), extra_seconds=120)
        said = " ".join(session.shell.answer(probe).removesuffix("yes").split())
        if said == "unknown":
            yield f"Whether the index still has {choice.title}'s packages was not checked, since the host has no uv."
        elif said:
            yield f"The index cannot give all of {choice.title}'s packages: {without_passwords(said)[:400]}"

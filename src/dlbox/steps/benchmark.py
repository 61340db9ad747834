"""Prove on the GPUs that the stack works, at full speed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from dlbox import programs as sent
from dlbox.checks import live
from dlbox.checks.verdict import fresh_verdict, obstacle, present_errors, stack_of, verdict
from dlbox.errors import HostError
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script
from dlbox.resources import Later, Measure
from dlbox.steps.context import Context, Declare, Declared, Note, PutOff, Step, on_cards, refuse_on
from dlbox.steps.overall import require_health
from dlbox.unknown import if_known

_RUN = "run the benchmark"


def _step(declare: Declare, **more: Any) -> Step:
    return Step("benchmark", "benchmark", declare, only_observes=True, **more)


def required_to_pass(soak: float = 0, programs: Sequence[str] = ()) -> Step:
    """The step that measures every idle card now, and fails the host unless all pass."""

    def declare(host: Context, stack: Stack) -> Iterator[Declared]:
        if host.coming and not host.machine.simulated:
            yield Later(_RUN)
        elif reason := obstacle(host.machine):
            raise HostError(f"It is not verified: {reason}.")
        else:
            yield from _measure(host, soak, programs)

    return _step(on_cards(declare), needs_cards=True, judge=_judge_this_run)


def _judge_this_run(host: Context) -> list[Note]:
    outcome = fresh_verdict(host.machine, host.settings, host.lookups.run_id())
    refuse_on(outcome.findings)
    if host.stack and outcome.status != "verified":
        raise HostError(f"It is {outcome}.")
    return []


def _declare_if_unproven(host: Context, stack: Stack) -> Iterator[Declared]:
    machine = host.machine
    if host.coming and not machine.simulated:
        yield Later(_RUN)
    elif not set(verdict(machine).unproven) <= machine.smi.busy:
        yield from _measure(host, 0, ())


def _judge_standing_verdict(host: Context) -> Iterator[Note | PutOff]:
    if not host.stack:
        return
    if if_known(lambda: present_errors(host.machine)):
        require_health(host)  # the other findings hold the cause
    outcome = verdict(host.machine)
    refuse_on(outcome.findings)
    if any(finding.code == "gpu-not-measured" for finding in outcome.findings):
        yield PutOff(f"It is {outcome}.")
    elif outcome.status != "verified":
        yield Note(str(outcome))


def measurement(soak: float, programs: Sequence[str]) -> Step:
    """The step for `dlbox bench`, which needs no stack and judges the result itself."""
    return _step(lambda host: _measure(host, soak, programs), runs_anywhere=True)


def _measure(host: Context, soak: float, programs: Sequence[str]) -> Iterator[Measure]:
    machine = host.machine
    if obstacle(machine) or live.is_dead(machine):
        return
    arguments = ["--stack", json.dumps(stack_of(machine)), "--soak", str(soak)]
    for name, venv in machine.venvs.items():
        arguments += ["--framework", name, f"{venv.path}/bin/python"]
    arguments += [f"--program={path}" for path in programs]
    if host.settings.cudnn is False and not machine.cudnn.header:
        arguments.append("--no-cudnn")
    yield Measure("benchmark", _RUN, Script("change/benchmark", *arguments, program=sent.benchmark()), once=True)


# dl_box's own: it skips a host that has passed with its present stack, and one that cannot be measured yet.
IF_UNPROVEN = _step(on_cards(_declare_if_unproven), needs_cards=True, judge=_judge_standing_verdict)

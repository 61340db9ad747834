"""Step: prove on the GPUs that the stack works, at full speed."""

import json
from collections.abc import Iterator, Sequence

from pyinfra.api import deploy

from dlbox.checks.verdict import obstacle, stack_of, verdict
from dlbox.deploys._converge import converge, refuse_on
from dlbox.deploys._session import Session
from dlbox.operations import benchmark as program
from dlbox.operations.shell import Change, HostError
from dlbox.plan.stack import Stack


@deploy("benchmark")
def benchmark(only_if_needed: bool = False, soak: float = 0, programs: Sequence[str] = ()) -> None:
    """
    Measure every idle GPU, and fail the host if one falls short. `soak` holds the load for that many minutes.
    `programs` are CUDA programs on the host, to run and to check for native code. With `only_if_needed`, a
    host that has passed with its present stack is skipped, and one that cannot be measured yet does not fail.
    """

    def changes(session: Session, stack: Stack) -> Iterator[Change]:
        before = verdict(session.machine)
        waiting = obstacle(session.machine) or set(before.unproven) <= session.machine.busy
        if not (waiting if only_if_needed else obstacle(session.machine)):
            yield measure(session, soak, programs)
            if not session.executing:
                return
            from dlbox.report.terminal import benchmark_table, plain  # rich is slow to import

            session.host.log("\n" + plain(benchmark_table(session.machine)))
        after = verdict(session.machine, newest_only=not only_if_needed)
        refuse_on(finding for finding in after.findings if finding.severity == "error")
        if after.status != "verified":
            if not only_if_needed:
                raise HostError(f"It is {after}.")
            session.say(str(after))

    converge(name="Verify on the GPUs", step=changes, log="benchmark")


def measure(session: Session, soak: float, programs: Sequence[str]) -> Change:
    machine = session.machine
    arguments = ["--stack", json.dumps(stack_of(machine)), "--soak", str(soak)]
    for name, venv in machine.venvs.items():
        arguments += ["--framework", name, f"{venv.path}/bin/python"]
    arguments += [f"--program={path}" for path in programs]
    if session.settings.cudnn is False and not machine.cudnn.header:
        arguments.append("--no-cudnn")
    return program.run(arguments)

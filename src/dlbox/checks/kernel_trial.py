"""A new kernel that was given one boot, and is not running."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import Finding
from dlbox.records.machine import Machine


def judge(machine: Machine) -> Iterator[Finding]:
    state = machine.driver
    if state.trial and not state.trial.is_next and state.running_kernel != state.trial.release:
        message = f"Kernel {state.trial.release} had one boot and did not pass. {state.running_kernel} is running."
        fix = f"Watch the console while that kernel boots. To let dlbox try it again, delete {paths.KERNEL_TRIAL}."
        yield Finding("kernel-failed-trial", "error", message, fix)

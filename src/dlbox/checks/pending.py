"""What a host still needs from a person."""

import re
from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import Finding
from dlbox.machine import Machine
from dlbox.plan.stack import Stack


def pending(machine: Machine, stack: Stack) -> list[Finding]:
    return [*reboot(machine, stack), *_loader(machine)]


def reboot(machine: Machine, stack: Stack) -> Iterator[Finding]:
    state, driver = machine.driver, stack.driver
    if driver.install:
        return  # a reboot would not help yet
    others = sorted({gpu.driver for gpu in machine.cards if gpu.driver not in (None, "nvidia")} - {None}, key=str)
    if others:
        seen = f"{' and '.join(map(str, others))} still holds the cards"
    elif not state.loaded:
        seen = "its module is not loaded"
    elif (state.loaded, state.loaded_flavour or driver.flavour) != (driver.version, driver.flavour):
        seen = f"the {state.loaded_flavour or 'old'} {state.loaded} module is still loaded"
    else:
        return
    wait = f" once {', '.join(state.jobs[:5])} has finished" if state.jobs else ""
    yield Finding("reboot-needed", "warning", f"Driver {driver.version} is installed, but {seen}.", f"Reboot{wait}.")


def _loader(machine: Machine) -> Iterator[Finding]:
    header, resolved = machine.cudnn.header, machine.cudnn.resolved
    if header and resolved and resolved not in machine.cuda.libraries:
        yield Finding(
            "cudnn-shadowed",
            "warning",
            f"Programs compile against cuDNN {header} in {paths.CUDA}, but the loader gives them {resolved}.",
            "Remove that copy, or its folder's line in /etc/ld.so.conf.d, and run again.",
        )
    driver = next((entry for entry in machine.cuda.loader if entry.soname == "libcuda.so.1"), None)
    if driver and re.search(r"/stubs/", driver.file or driver.path):
        yield Finding(
            "stub-library",
            "error",
            f"The loader gives the stub {driver.path} for libcuda, so every CUDA program fails with error 34.",
            "Remove the stubs line from /etc/ld.so.conf.d, delete that link, and run ldconfig.",
        )

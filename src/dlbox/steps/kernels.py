"""Let kernel updates through that have a module for the driver, and keep the boot off those that have none."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.configuration.apt_files import owned
from dlbox.records.machine import Machine
from dlbox.remote.script import Script
from dlbox.resources import Action, File
from dlbox.steps.context import Declared

_LET_THROUGH = "let through the kernel updates that have a module for the driver"
_CONF = "".join(
    f'{moment} {{ "test ! -x {paths.APT_HOOK} || DLBOX_EVENT={event} {paths.APT_HOOK} || true"; }};\n'
    for moment, event in (("APT::Update::Post-Invoke", "lists"), ("DPkg::Post-Invoke", "packages"))
)
NO_HOOK = (paths.KERNEL_HOOK, paths.APT_HOOK)


def hook() -> Iterator[Declared]:
    program = b"#!/bin/sh\n" + owned(Script("installed/apt-hook").text)
    yield (script := File(paths.APT_HOOK, program, 0o755, _LET_THROUGH))
    yield (conf := File(paths.KERNEL_HOOK, owned(_CONF, "//"), description=_LET_THROUGH))
    yield Action("admit-kernels", _LET_THROUGH, Script("change/follow-lists"), due=False, after=[script, conf])


def next_boot(machine: Machine) -> Iterator[Action]:
    state = machine.driver
    wanted = state.fallback_kernel.release if state.fallback_kernel else None
    if state.has_grub and wanted != state.held_on:
        description = f"keep the next boot on kernel {wanted}" if wanted else "let the newest kernel boot again"
        yield Action("next-boot", description, Script("change/follow-packages"))

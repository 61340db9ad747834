"""Reboot into the new driver, if that is allowed and safe."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import blockers, driver
from dlbox.checks.in_use import InUse, Whole, who_uses
from dlbox.configuration.apt_files import owned
from dlbox.plan import presence
from dlbox.plan.stack import Stack
from dlbox.records.reads import Reads
from dlbox.records.usage import name_jobs
from dlbox.remote.script import Script
from dlbox.resources import File, Later, Reboot
from dlbox.steps.context import Context, Declared, Note, gpu_step, obstacles
from dlbox.unknown import Unknown, required


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    machine, settings, boot = host.machine, host.settings, host.machine.activity.boot_id
    lacking = not presence.has_driver(machine, stack.driver)
    may_get_kernel = settings.driver_updates and host.expects("packages")
    if not (lacking or may_get_kernel or list(driver.reboot(machine, settings, stack))):
        yield File(paths.REBOOTED, None)
    elif not settings.reboot:
        if lacking and host.expects("driver") and machine.driver.loaded != stack.driver.version:
            yield Note("The new driver will need a reboot, which is left to you, since dlbox_reboot is False.")
    elif boot in (None, host.lookups.controller_boot()):
        yield Note("It is not rebooted, since it is this controller, or shares its kernel.", warning=True)
    elif host.coming:
        # Whoever is in the way now may have finished by then.
        holders = required(machine.usage.holders).jobs
        yield Later(f"reboot, unless a GPU is still in use by {name_jobs(holders)}" if holders else "reboot")
    elif futile := [one for one in driver.reboot(machine, settings, stack) if one.severity == "error"]:
        yield from obstacles(futile)
    else:
        yield from _reboot_if_free(host, stack)


def _reboot_if_free(host: Context, stack: Stack) -> Iterator[Declared]:
    machine, use = host.machine, who_uses(Whole.HOST, host.lookups.usage_for_reboot())
    if isinstance(use, Unknown):
        yield Note(f"The reboot is deferred, since {use}.", warning=True)
    elif isinstance(use, InUse):
        joint = ": a GPU is in use by" if use.users[0].job else " for"
        yield Note(f"The reboot is deferred{joint} {use}.", warning=True)
    else:
        yield from obstacles(blockers.reboot(machine, host.settings, stack))
        note = owned(f"{driver.reboot_goal(machine, stack)} from {machine.activity.boot_id}\n")
        script = Script("change/reboot", note=note)
        yield Reboot("reboot", "reboot", script, once=True, irreversible=True, needs_idle=True)
        yield Later(f"remove {paths.REBOOTED}", "It was rebooted, and still has not loaded its driver.")


STEP = gpu_step("reboot", "reboot", _declare, reads=Reads(files=(paths.REBOOTED,)))

"""Reboot into the new driver, if that is allowed and safe."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import blockers, driver
from dlbox.machine import name_jobs
from dlbox.plan import presence
from dlbox.plan.apt_files import owned
from dlbox.plan.stack import Stack
from dlbox.remote.probe import Probe
from dlbox.remote.script import Script, in_turn
from dlbox.resources import File, Later, Reboot
from dlbox.steps.context import Context, Declared, Note, gpu_step, obstacles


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
        waits = f", unless a GPU is still in use by {name_jobs(machine.holders)}" if machine.holders else ""
        yield Later(f"reboot{waits}")
    elif futile := [one for one in driver.reboot(machine, settings, stack) if one.severity == "error"]:
        yield from obstacles(futile)
    elif machine.holders:
        yield Note(f"The reboot is deferred: a GPU is in use by {name_jobs(machine.holders)}.", warning=True)
    elif busy := host.lookups.answer(Probe("busy", (), extra_seconds=30)).splitlines():
        yield Note(f"The reboot is deferred for {', '.join(busy[:5])}.", warning=True)
    else:
        yield from obstacles(blockers.reboot(machine, settings, stack))
        note = Script("change/reboot", owned(f"{driver.reboot_goal(machine, stack)} from {boot}\n"))
        yield Reboot("reboot", in_turn(Script("change/require-idle"), note), once=True, irreversible=True)
        yield Later(f"remove {paths.REBOOTED}", "It was rebooted, and still has not loaded its driver.")


STEP = gpu_step("reboot", "reboot", _declare)

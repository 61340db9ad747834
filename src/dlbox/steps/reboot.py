"""Load the new driver, by a reboot if it takes one and that is allowed and safe."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import blockers, driver, live, swap
from dlbox.configuration.marks import owned
from dlbox.plan import presence
from dlbox.plan.stack import Stack
from dlbox.plan.swap import Route
from dlbox.records.reads import Reads
from dlbox.records.usage import name_jobs
from dlbox.resources import File, Later
from dlbox.steps import kernels, loading
from dlbox.steps.context import Context, Declared, Note, PutOff, gpu_step, obstacles
from dlbox.unknown import required

_REMOVE_REBOOT_NOTE = Later(f"remove {paths.REBOOTED}", "It was rebooted, and still has not loaded its driver.")


def _after_swap(host: Context, stack: Stack) -> Iterator[Declared]:
    """
    Load a driver that has just replaced another. It comes before all other work, since CUDA is dead while the libraries
    do not match the loaded module.
    """
    if stack.swap and stack.swap.route is Route.REBOOT and host.expects("driver"):
        yield Later("reboot")
    elif host.machine.driver.is_mismatched and host.expects("driver"):
        yield Later("load the new driver, if that can be done now")
    elif host.machine.driver.is_mismatched and presence.has_driver(host.machine, stack.driver):
        if not stack.driver.hands_off and (action := loading.reload(host)):
            yield action
        else:
            yield from _reboot(host, stack, then=Later("choose the next boot") if _may_try_new_kernel(host) else None)
    elif host.machine.driver.trial and not host.coming:
        yield from kernels.next_boot(host.machine)


def _may_try_new_kernel(host: Context) -> bool:
    return host.machine.driver.has_grub and bool(host.machine.driver.newer_kernel)


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    machine, settings = host.machine, host.settings
    lacking = not presence.has_driver(machine, stack.driver)
    may_get_kernel = settings.driver_updates and host.expects("packages", "driver")
    if stack.awaited:
        return
    if stack.swap and stack.swap.route is Route.RELOAD and not may_get_kernel:
        return
    if not (lacking or may_get_kernel or list(driver.reboot(machine, settings, stack))):
        yield File(paths.REBOOTED, None)
    elif lacking and not settings.reboot:
        if host.expects("driver") and not (stack.swap or live.should_work(machine)):
            yield Note("The new driver will need a reboot, which dlbox makes only with your leave.")
    else:
        yield from _reboot(host, stack, then=_REMOVE_REBOOT_NOTE)


def _reboot(host: Context, stack: Stack, *, then: Later | None) -> Iterator[Declared]:
    machine, settings, now = host.machine, host.settings, host.lookups.situation()
    needs = list(driver.reboot(machine, settings, stack))
    futile = [one for one in needs if one.code == "reboot-did-not-help"]
    if settings.reboot and host.coming and not now.would_end_controller:
        # Whoever is in the way now may have finished by then.
        holders = required(machine.usage.holders).jobs
        yield Later(f"reboot, unless a GPU is still in use by {name_jobs(holders)}" if holders else "reboot")
    elif futile or not needs:
        yield from obstacles(futile if settings.reboot else ())
    elif not (reason := swap.why_no_reboot(now)):
        yield from obstacles(blockers.reboot(machine, stack))
        note = owned(f"{driver.reboot_goal(machine, stack)} from {machine.activity.boot_id}\n")
        yield from loading.reboot(host, note, then=then)
    # No reboot could load a driver for a sandbox's cards.
    elif settings.reboot or not machine.simulated:
        yield PutOff(f"The reboot is put off, since {reason}.", needs_consent=not settings.reboot)


_READS = Reads(files=(paths.REBOOTED,))
AFTER_SWAP = gpu_step("reboot", "reboot", _after_swap, reads=_READS, finishes_swap=True)
STEP = gpu_step("reboot", "reboot", _declare, reads=_READS)

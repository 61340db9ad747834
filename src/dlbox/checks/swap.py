"""Choose the way in which a driver that works is replaced: by loading the new module, by a reboot, or not yet."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dlbox.checks import driver as driver_checks
from dlbox.checks import live
from dlbox.checks.advice import next_boot_danger
from dlbox.checks.in_use import Free, InUse, Whole, jobs_on, who_uses
from dlbox.plan import driver_packages, presence
from dlbox.plan.stack import DriverChoice, Stack
from dlbox.plan.swap import Route, Swap
from dlbox.records.machine import Machine
from dlbox.records.people import moment
from dlbox.records.usage import Usage
from dlbox.settings import Settings
from dlbox.text import several
from dlbox.unknown import Unknown


@dataclass(frozen=True)
class Situation:
    """All that decides how a driver may be swapped, besides the drivers themselves."""

    machine: Machine
    settings: Settings
    run_id: str
    # Whether a reboot would end the controller, which is connected to it over SSH.
    would_end_controller: bool
    # Reads who is using the host. That takes a second, so it is called only when needed.
    usage_for_reboot: Callable[[], Usage]
    # Whether this run has begun to swap the driver. It then finishes or goes back, even if the window has closed.
    is_swapping: bool = False


def breaks_cuda(machine: Machine, version: str | None) -> bool:
    """Whether libraries of that version would stop a CUDA that works now, until their module is loaded."""
    return live.should_work(machine) and version not in (None, machine.driver.loaded)


def why_no_reload(now: Situation) -> str | None:
    """Why the loaded module cannot be unloaded, if it cannot."""
    state, holders = now.machine.driver, now.machine.usage.holders
    if isinstance(holders, Unknown):
        return str(holders)
    if holders.gap is not None:
        return str(holders.gap)
    if names := [*(job.name for job in holders.jobs), *holders.unstoppable, *state.pinned_by]:
        return f"the loaded module is held by {several(list(dict.fromkeys(names)))}"
    if any(card.partitioned for card in now.machine.smi.cards):
        return "a card is partitioned with MIG, and only the host's own boot scripts would partition it again"
    is_held_unseen = bool(state.references) and not holders.system_pids
    if state.references is None or is_held_unseen or state.unload_refused_in == now.run_id:
        return "the loaded module cannot be unloaded"
    return None


def why_not_this_hour(now: Situation) -> str | None:
    """Why dlbox_window allows no reboot and no swap at this time, if it does not."""
    window, holds = now.settings.window, now.machine.usage.holds
    if not window or now.is_swapping:
        return None
    if isinstance(holds, Unknown):
        return str(holds)
    if window.is_open(holds.now):
        return None
    return f"its window, {window}, next opens on {moment(window.opens(holds.now))}"


def _why_not_free(now: Situation, subject: Whole) -> str | None:
    use = who_uses(subject, now.usage_for_reboot())
    if isinstance(use, InUse):
        reason = f"{'a GPU' if use.users[0].job else 'it'} is in use by {use}"
    else:
        reason = "" if isinstance(use, Free) else str(use)
    return ", and ".join(filter(None, (reason, why_not_this_hour(now)))) or None


def why_no_reboot(now: Situation) -> str | None:
    """Why the host may not be rebooted now, if it may not."""
    if not now.settings.reboot:
        return "a reboot is not allowed"
    if now.would_end_controller:
        return "it is this controller, or shares its kernel. To let dlbox reboot the controller, name it @local"
    return _why_not_free(now, Whole.HOST)


def choose(now: Situation, version: str, *, serves_running_kernel: bool) -> Swap:
    """Choose the route to a driver: a reload if the old module can be unloaded, or else a reboot, or else waiting."""
    no_reload = why_no_reload(now)
    if not (no_reload or serves_running_kernel):
        no_reload = f"it has no module for the running kernel, {now.machine.driver.running_kernel}"
    if not no_reload:
        reason = _why_not_free(now, Whole.DRIVER)
        return Swap(Route.WAIT, f"Driver {version} must wait, since {reason}.") if reason else Swap(Route.RELOAD)
    if no_reboot := why_no_reboot(now):
        reason = f"Driver {version} needs a reboot, since {no_reload}, but {no_reboot}."
        return Swap(Route.WAIT, reason, lacks_only_consent=not now.settings.reboot)
    return Swap(Route.REBOOT)


def with_route(stack: Stack, now: Situation, is_offered: Callable[[str], bool]) -> Stack:
    """The stack with the way to its driver. `is_offered` tells whether the archive has a package."""
    machine, new = now.machine, stack.driver
    if presence.has_driver(machine, new) or not breaks_cuda(machine, new.version):
        return stack
    if driver_checks.has_failed_before(machine, new):
        swap = Swap(Route.WAIT, f"Driver {new.version} did not work after a reboot, and was taken back.")
    else:
        swap = choose(now, new.version, serves_running_kernel=_serves_running_kernel(machine, new, is_offered))
        # A job defers the whole host, whose preview then lists all that waits.
        is_deferred = jobs_on(machine) and not next_boot_danger(machine.driver, has_cards=True)
        if swap.route is not Route.WAIT or is_deferred:
            return replace(stack, swap=swap)
    present = driver_packages.installed(machine)
    # Parts that were chosen for another branch may not run on this one.
    if present and (present.branch == new.branch or presence.lacking(machine, stack) == [new]):
        return replace(stack, driver=present, swap=swap, awaited=new)
    return replace(stack, swap=swap, awaited=new)


def _serves_running_kernel(machine: Machine, new: DriverChoice, is_offered: Callable[[str], bool]) -> bool:
    running = machine.driver.kernel(machine.driver.running_kernel)
    if running is None:
        return False
    if new.signed:
        return running.release in new.kernels
    return running.headers or is_offered(f"linux-headers-{running.release}")


def cuda_works(machine: Machine) -> bool:
    """Whether CUDA starts, or lacks only what a deploy's later steps start: nvidia_uvm and Fabric Manager."""
    if not live.should_work(machine):
        return False
    return not live.is_dead(machine) or live.lacks_uvm(machine) or live.awaits_fabric(machine)

"""Work out whether a host needs the update and can take it now, without changing it."""

from collections.abc import Sequence
from dataclasses import replace

from dlbox import paths, versions
from dlbox.checks import kernel_trial, live
from dlbox.checks.in_use import Free, InUse, Whole, who_uses
from dlbox.checks.swap import why_not_this_hour
from dlbox.checks.updates import held_back
from dlbox.checks.verdict import verdict
from dlbox.engine import compare, other_runs
from dlbox.engine.compare import Preview
from dlbox.errors import Deferred
from dlbox.plan import driver_packages, kernels, updates
from dlbox.records.machine import Machine
from dlbox.records.packages import Simulation
from dlbox.records.people import SlurmNode, moment
from dlbox.report import preview as display
from dlbox.resources import Packages
from dlbox.rollout.member import State, UpdateStatus
from dlbox.rollout.records import Target
from dlbox.session import Session
from dlbox.steps.context import PutOff
from dlbox.text import printable
from dlbox.unknown import Unknown, required

# A Slurm node is drained as long before its window opens as its jobs last, within these limits, so that they can end.
_FEWEST_DAYS_AHEAD, _MOST_DAYS_AHEAD = 1, 4


def status_of(session: Session, found: Preview) -> UpdateStatus:
    """Where a host stands, given the preview of its deploy."""
    machine, node = session.machine, slurm_node(session)
    lines = list(display.lines(found.changes, "would", session.detail))
    lines += [f"would wait: {one.text}" for one in found.waiting if lines]
    target, stack = _target(session, found), compare.context(session).stack
    status = UpdateStatus(
        State.READY,
        kind=_kind(session),
        target=target,
        has_target=has_installed(machine, target),
        has_work=True,
        has_update=not (any(isinstance(one.resource, Packages) for one in found.changes) or (stack and stack.awaited)),
        is_busy=not isinstance(who_uses(Whole.CARDS, machine.usage), Free),
        reboots=_reboots(session, found),
        is_drained=bool(node and node.is_drained_by_dlbox),
        has_failed=has_failed(machine),
        is_controller=compare.context(session).lookups.is_controller(),
        will_need_consent=any(one.needs_consent for one in found.waiting),
        preview=lines,
    )
    if other := someone_elses_change(machine):
        return replace(status, state=State.WAITING, words=f"for {other}", is_busy=True, wants_drain=status.is_drained)
    if found.error and not isinstance(found.error, Deferred):
        if held := " ".join(driver_packages.on_hold(machine, with_kernel=bool(stack and stack.driver.kernels))):
            words = f"for someone's hold on its driver or its kernel. If they agree, run `sudo apt-mark unhold {held}`."
            return replace(status, state=State.WAITING, words=words, target=None, has_work=False, is_busy=False)
        return replace(status, state=State.FAILED, words=printable(str(found.error)))
    if not (found.changes or found.waiting or found.error or status.has_failed or status.is_drained):
        # It may be chosen as the canary, and is then measured.
        is_busy = status.is_busy or bool(users_of(session, [Whole.STACK, Whole.SLURM]))
        return with_nothing_left_to_change(session, _with_earliest(session, replace(status, is_busy=is_busy), node))
    if not found.changes and found.waiting and all(one.needs_consent for one in found.waiting):
        return put_off(status, found.waiting)
    status = _with_earliest(session, status, node)
    if in_the_way := whoever_is_in_the_way(session, status, found):
        return replace(status, state=State.WAITING, words=f"for {in_the_way}", is_busy=True)
    if found.error:
        return replace(status, state=State.WAITING, words=f"for this: {found.error}", is_busy=True)
    return put_off(status, found.waiting) if found.waiting and not (found.changes or status.is_drained) else status


def put_off(status: UpdateStatus, work: Sequence[PutOff]) -> UpdateStatus:
    """The status of a host whose remaining work has been put off, for its users or for consent to a reboot."""
    needs_consent = any(one.needs_consent for one in work)
    words = f"for this: {' '.join(one.text for one in work)}"
    return replace(status, state=State.WAITING, words=words, needs_consent=needs_consent, is_busy=not needs_consent)


def slurm_node(session: Session) -> SlurmNode | None:
    """The host's Slurm node, or None if it is not one or if Slurm does not answer."""
    workload = session.reader.workload
    return None if isinstance(workload, Unknown) or isinstance(workload.slurm, Unknown) else workload.slurm


def has_failed(machine: Machine) -> bool:
    return verdict(machine).status == "failed" or any(kernel_trial.judge(machine))


def someone_elses_change(machine: Machine) -> str | None:
    """The other run or installer that is changing the host, in words, if there is one."""
    if other_runs.taken(machine.activity):
        return f"another dlbox run, {machine.activity.last_run}"
    if machine.activity.changing:
        return "a change that an earlier run left going"
    return machine.activity.dpkg and f"{machine.activity.dpkg}, which has dpkg's lock"


def _kind(session: Session) -> str:
    """The words for a host's OS, cards and kind of driver. Only hosts with the same words can share a canary."""
    machine, stack = session.machine, session.reader.stack()
    cards = " and ".join(sorted({gpu.name for gpu in machine.cards})) or "no GPU"
    if not stack:
        return f"{machine.os.name}, {cards}"
    # A host with no toolkit has no benchmark, so it can be no canary for those that have.
    extent = "" if stack.toolkits else ", driver only"
    module = f"{stack.driver.flavour} and {'pre-signed' if stack.driver.signed else 'built here'}"
    return f"{machine.os.name}, {cards}, driver {stack.driver.branch} from {stack.driver.source}, {module}{extent}"


def _target(session: Session, found: Preview) -> Target:
    state, stack = session.machine.driver, session.reader.stack()
    simulations = (one.after for one in found.changes if isinstance(one.after, Simulation))
    added = (name for one in simulations for name, (_, new) in one.packages.items() if new)
    releases = [*(kernel.release for kernel in state.kernels), *filter(None, map(kernels.image_of, added))]
    releases += stack.driver.kernels if stack else ()
    kernel = state.chosen_kernel.release if state.chosen_kernel else max(releases, key=versions.kernel, default=None)
    return Target(stack.driver.version if stack else None, kernel)


def _installed(machine: Machine) -> Target:
    kernel = machine.driver.next_kernel
    return Target(machine.driver.library if machine.cards else None, kernel.release if kernel else None)


def has_installed(machine: Machine, target: Target) -> bool:
    return _installed(machine) == target


def _reboots(session: Session, found: Preview) -> bool:
    machine, stack = session.machine, compare.context(session).stack
    moves = _target(session, found) != _installed(machine) or bool(stack and stack.swap)
    return session.settings.reboot and bool(stack and (moves or _awaits_reboot(machine) or machine.driver.newer_kernel))


def _awaits_reboot(machine: Machine) -> bool:
    return bool(machine.cards and machine.driver.library) and not live.should_work(machine)


def _interrupts(session: Session, status: UpdateStatus) -> bool:
    """Whether the update has a reboot or a swap that this run is allowed to make."""
    stack = compare.context(session).stack
    return status.reboots or bool(stack and stack.swap and not stack.swap.lacks_only_consent)


def _with_earliest(session: Session, status: UpdateStatus, node: SlurmNode | None) -> UpdateStatus:
    """Add when the host's holds and window let it go, and whether its Slurm node should be drained by now."""
    holds, window = required(session.machine.usage.holds), session.settings.window
    earliest = max((holds.now, *(hold.until for hold in holds.in_force)))
    if window and _interrupts(session, status):
        earliest = window.opens(earliest)
    seconds = (earliest - holds.now).total_seconds()
    may_drain = node is not None and (node.is_drained_by_dlbox or not node.is_drained) and not holds.in_force
    days = min(max(node.longest_job_days if node else 0, _FEWEST_DAYS_AHEAD), _MOST_DAYS_AHEAD)
    wants_drain = may_drain and seconds <= 86400 * (_MOST_DAYS_AHEAD if status.is_drained else days)
    return replace(
        status, earliest=moment(earliest) if seconds else "", seconds_to_earliest=seconds, wants_drain=wants_drain
    )


def whoever_is_in_the_way(session: Session, status: UpdateStatus, found: Preview) -> str:
    """What the update waits for. A driver is no use before its reboot, so whatever puts that off puts off all of it."""
    if not _interrupts(session, status):
        return users_of(session, [Whole.STACK, Whole.SLURM, *([Whole.CARDS] if found.error else [])])
    causes = [users_of(session, [Whole.HOST if status.reboots else Whole.DRIVER])]
    if why_not_this_hour(compare.context(session).lookups.situation()):
        causes.append(f"its window, {session.settings.window}")
    return ", and for ".join(filter(None, causes))


def users_of(session: Session, subjects: Sequence[Whole]) -> str:
    """Who is using those, or what keeps that from being known. It is "" only if nobody is."""
    usage = compare.context(session).lookups.usage_for_reboot()
    uses = [who_uses(subject, usage) for subject in subjects]
    if users := tuple(user for use in uses if isinstance(use, InUse) for user in use.users):
        return str(InUse(users))
    return next((f"whoever may be using it, since {use}" for use in uses if isinstance(use, Unknown)), "")


def with_nothing_left_to_change(session: Session, status: UpdateStatus) -> UpdateStatus:
    """
    The status of a host whose deploy has no changes left. It is done only if it is seen to have its target and to run
    it, and no newer driver is withheld from it.
    """
    machine, state = session.machine, session.machine.driver
    if status.target and not has_installed(machine, status.target):
        return replace(
            status, state=State.FAILED, words=f"It has {_installed(machine)}, and should have {status.target}."
        )
    status = replace(status, has_target=True, has_update=True)
    if _awaits_reboot(machine) or (machine.cards and state.newer_kernel):
        why = "until which CUDA does not start"
        if state.newer_kernel:
            why = f"to be tested on kernel {state.newer_kernel.release}"
        needs_consent = not session.settings.reboot
        return replace(
            status, state=State.WAITING, words=f"for a reboot, {why}", needs_consent=needs_consent, is_busy=False
        )
    if withheld := _withheld(session):
        return replace(status, state=State.WAITING, words=f"for you: {withheld}", has_work=False, is_busy=False)
    words = str(verdict(machine)) if machine.cards else ""
    if state.newer_kernel or state.reboot_required:
        words = f"{words}; a reboot is due".lstrip("; ")
    return replace(status, state=State.DONE, words=words, has_work=False)


def _withheld(session: Session) -> str:
    """Why the host does not get a driver or a kernel that is on offer, as when dlbox_driver names another."""
    machine, settings, stack = session.machine, session.settings, session.reader.stack()
    present = driver_packages.installed(machine)
    if not (settings.driver_updates and stack and present and present.managed and paths.DRIVER_PIN in machine.files):
        return ""
    held = updates.held(machine, session.reader.repositories.archive(), present)
    return next(map(str, held_back(held, {}, settings, stack.driver)), "")

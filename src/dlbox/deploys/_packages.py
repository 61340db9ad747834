"""Install packages for a step: sources first, then a simulation, and only then the real thing."""

import re
from collections.abc import Callable, Iterator

from dlbox import catalog, paths, versions
from dlbox.deploys._repositories import Unreachable
from dlbox.deploys._session import Session
from dlbox.operations import apt, files
from dlbox.operations.apt import Outcome, Transaction
from dlbox.operations.shell import Change, HostError
from dlbox.plan import apt_files, freeze
from dlbox.plan.apt_files import Files
from dlbox.plan.stack import Stack

# Parts of the last release's toolkit, such as libcupti11.8, which an upgrade leaves behind.
_TOOLKIT_LIBRARY = r"^lib(cu|acc|npp|nv)[a-z0-9+-]*\d\d\.\d$"


def sources(session: Session, stack: Stack | None, *, always: str | None = None) -> Iterator[Change]:
    """The stack's repositories, the one named by `always`, and the pin that keeps NVIDIA's from taking over."""
    for change in planned_sources(session, stack, always):
        session.lists_fresh = False
        yield change


def planned_sources(session: Session, stack: Stack | None, always: str | None = None) -> Iterator[Change]:
    machine, settings = session.machine, session.settings
    if stack is None:
        return
    if always == "distro" or stack.uses("distro", to_install=True) or paths.COMPONENTS in machine.files:
        yield from files.put(machine, apt_files.components(machine))
    if settings.cuda_repo is False:
        yield from files.put(machine, {paths.REPO_SOURCE: None, paths.APT_PROXY: None})
        return
    required = always == "nvidia" or settings.cuda_repo or stack.uses("nvidia", to_install=True)
    present = apt_files.cuda_entries(machine, settings)
    if not (required or present or stack.uses("nvidia")):
        return
    try:
        repository = session.repositories.cuda_files(machine)
    except Unreachable as error:
        if required:
            raise
        session.warn(f"{error} Nothing is needed from it now.")
        repository = {}
    if repository or present:
        # The pin goes first, so that an automatic upgrade never sees the repository without it.
        yield from files.put(machine, apt_files.repository_pin(machine, settings, stack.driver))
        yield from files.put(machine, apt_files.proxy(machine, settings))
        yield from files.put(machine, repository)


def refresh(session: Session, stack: Stack | None) -> Iterator[Change]:
    yield from sources(session, stack)
    if not session.lists_fresh:
        yield apt.UPDATE
        session.lists_fresh = session.executing


def install(
    session: Session,
    stack: Stack | None,
    description: str,
    transaction: Transaction,
    objection: Callable[[Outcome], str | None] | None = None,
    after: str = "",
) -> Iterator[Change]:
    yield from refresh(session, stack)
    if session.machine.dpkg_interrupted:
        yield apt.FINISH_DPKG
    if session.executing:
        outcome = transaction.simulate(session.shell)
        if problem := objection(outcome) if objection else _disturbs(session, stack, outcome):
            raise HostError(f"To {description}, apt would {problem}. No package was changed.")
        if outcome.removals:
            session.say(f"apt will remove {' '.join(outcome.removals)}")
    yield transaction.change(description, after)


def driver_pins(session: Session, stack: Stack) -> Files:
    """What keeps a transaction to the planned driver, whatever pins the host has."""
    if stack.driver.install:
        return freeze.during_change(session.repositories.offers(session.machine).archive, stack.driver)
    return {paths.DRIVER_PIN: freeze.files(session.machine)[paths.DRIVER_PIN]}


def require(session: Session, stack: Stack | None, *packages: str) -> Iterator[Change]:
    if missing := [name for name in packages if not session.machine.has(name)]:
        yield from install(session, stack, f"install {' '.join(missing)}", Transaction("tools", missing))


def _disturbs(session: Session, stack: Stack | None, outcome: Outcome) -> str | None:
    """Outside the driver step, a transaction may remove only what it replaces, and must leave the driver."""
    replaceable = f"cudnn|{_TOOLKIT_LIBRARY}" if "nvidia-cuda-toolkit" in outcome.installs else "cudnn"
    if removed := [name for name in outcome.removals if not re.search(replaceable, name)]:
        return f"remove {' '.join(removed)}. Remove them yourself if they are not needed"
    have = session.machine.driver.library
    for name, version in outcome.installs.items():
        is_library = catalog.moves_with_driver(name, version) and not name.startswith("linux-")
        if (
            have
            and is_library
            and (not stack or stack.driver.source == "unmanaged" or versions.upstream(version) != have)
        ):
            return f"install {name} {version} over driver {have}. Choose a toolkit from NVIDIA's repository"
    return None

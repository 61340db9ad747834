"""The whole deploy."""

from collections.abc import Iterator
from shlex import quote

from pyinfra.api import deploy

from dlbox import paths
from dlbox.checks import blockers
from dlbox.deploys import _cudnn, _frameworks, _nsight, _packages, _toolkit, _venvs
from dlbox.deploys._base import base_packages
from dlbox.deploys._bazel import bazel
from dlbox.deploys._benchmark import benchmark
from dlbox.deploys._converge import converge, current_settings, refuse_on, require_health, require_space
from dlbox.deploys._cuda_repo import cuda_repo
from dlbox.deploys._data_drive import data_drive
from dlbox.deploys._docker import docker
from dlbox.deploys._driver import driver
from dlbox.deploys._loader import loader
from dlbox.deploys._reboot import reboot
from dlbox.deploys._session import Session
from dlbox.operations import apt
from dlbox.operations.shell import Change
from dlbox.plan.stack import Stack


@deploy("dl_box")
def dl_box() -> None:
    """Turn a workstation into a deep-learning machine, or confirm that it still is one."""
    asked = current_settings()
    # pyinfra tells operations apart by their line numbers, so each step is called from a line of its own.
    converge(name="Choose a stack", step=_check, log="plan")
    if asked.data_drive:
        data_drive()
    if asked.base_packages or asked.packages or asked.upgrade:
        base_packages()
    cuda_repo(only_if_needed=True)
    converge(name="Start the downloads", step=_fetch_ahead, log="downloads")
    driver()
    _toolkit.toolkit()
    _cudnn.cudnn()
    loader()
    if asked.nsight or asked.profiling_for_users is not None:
        converge(name="Set up Nsight Compute", step=_nsight.changes, log="nsight")
    if asked.docker:
        docker()
    if asked.bazel:
        bazel()
    _frameworks.frameworks()
    reboot()
    benchmark(only_if_needed=True)
    converge(name="Check the result", step=require_health, log="plan")


def _check(session: Session, stack: Stack) -> Iterator[Change]:
    """Everything that could refuse the host later is asked now, before anything is touched."""
    refuse_on(blockers.driver_change(session.machine, stack))
    require_space(session, stack, blockers.STEPS)
    _cudnn.require_archive(session, stack)
    list(_packages.planned_sources(session, stack))
    if not stack.adopted:
        for reason in stack.reasons:
            session.say(reason)
    # A driver that is half set up is left to its own step, which can undo it.
    if session.machine.dpkg_interrupted and not stack.driver.install:
        yield apt.FINISH_DPKG


def _fetch_ahead(session: Session, stack: Stack) -> Iterator[Change]:
    """Use the network and any idle core while the driver compiles. Whatever fails here, its own step tries again."""
    if not stack.driver.install:
        return
    debs = [_toolkit.transaction(session, stack, choice).download() for choice in stack.toolkits if choice.install]
    wheels = [
        _venvs.stage(session, one, one.requirements) for one in stack.frameworks if one.requirements and not one.build
    ]
    if wheels:
        yield from _packages.require(session, stack, "python3-venv")
    if debs or wheels:
        yield from _packages.refresh(session, stack)
        script = "".join(f"(set -e\n{part}\n)\n" for part in (*debs, *wheels))
        log = f"{paths.LOGS}/downloads.log"
        yield Change(
            "download the toolkit and prepare the venvs in the background",
            f"printf %s {quote(script)} | setsid nice -n 15 sh -c 'eval \"$(cat)\"' >>{log} 2>&1 &",
        )

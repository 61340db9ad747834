"""Step: everyday packages, and an upgrade that leaves the driver where it is."""

import re
from collections.abc import Iterator, Sequence

from pyinfra.api import deploy

from dlbox import paths, versions
from dlbox.deploys import _packages
from dlbox.deploys._converge import tend
from dlbox.deploys._session import Session
from dlbox.facts.base import Probe
from dlbox.facts.packages import EVERYTHING, provided
from dlbox.operations import apt
from dlbox.operations.apt import Outcome, Transaction
from dlbox.operations.shell import Change, HostError
from dlbox.plan import apt_files, freeze
from dlbox.plan.driver_packages import installed
from dlbox.settings.read import PACKAGE

_BUILD_TOOLS = ("build-essential", "cmake", "git", "pkg-config", "python3-dev", "python3-pip", "python3-venv")
_SCIENCE = ("python3-matplotlib", "python3-numpy", "python3-pandas", "python3-scipy", "python3-sklearn")
_REFRESHED = f"{paths.STATE}/lists-refreshed"
_FRESH = Probe("fresh", f"find {_REFRESHED} -mmin -720")


@deploy("base_packages")
def base_packages(packages: Sequence[str] = (), upgrade: bool = False) -> None:
    """
    Install `packages` and dlbox_packages, and with dlbox_base_packages the build tools and scientific Python.
    With `upgrade` or dlbox_upgrade, upgrade everything but the driver and its kernel first.
    """
    tend(name="Install the base packages", step=lambda session: changes(session, packages, upgrade), log="packages")


def changes(session: Session, packages: Sequence[str] = (), upgrade: bool = False) -> Iterator[Change]:
    settings = session.settings
    if upgrade or settings.upgrade:
        yield from _upgrade(session)
    usual = (*_BUILD_TOOLS, *_SCIENCE) if settings.base_packages else ()
    yield from ensure(session, *usual, *settings.packages, *([packages] if isinstance(packages, str) else packages))


def ensure(session: Session, *names: str) -> Iterator[Change]:
    """For any package. `_packages.require` needs no read, but knows only those that the snapshot lists."""
    for name in names:
        if not re.fullmatch(PACKAGE, name):
            raise HostError(f"{name!r} is not the name of a package.")
    have = provided(session.shell.read(EVERYTHING)) if names else set()
    if missing := [name for name in dict.fromkeys(names) if name not in have]:
        yield from _packages.install(
            session, session.stack, f"install {' '.join(missing)}", Transaction("tools", missing)
        )


def _upgrade(session: Session) -> Iterator[Change]:
    # Twice a day is enough, and lets a second run change nothing.
    if session.executing and not session.shell.read(_FRESH).text(_FRESH):
        yield from _packages.sources(session, session.stack)
        yield Change(apt.UPDATE.description, f"{apt.UPDATE.script}\nmkdir -p {paths.STATE}; touch {_REFRESHED}")
    present, stack = installed(session.machine), session.stack
    pins = {paths.DRIVER_PIN: freeze.files(session.machine)[paths.DRIVER_PIN]}
    if present and present.source == "unmanaged" and not freeze.follows_series(session.machine):
        session.say(f"The kernel is not upgraded, since nothing would build driver {present.version} for a new one.")
    pins |= apt_files.cudnn_pin(stack.cudnn) if stack else {}
    if session.settings.docker or session.shell.answer("pgrep -f '(^|/)containerd-shim'"):
        pins |= apt_files.containers_pin()
    transaction = Transaction("upgrade", (), pins=pins, verb="dist-upgrade")
    outcome = transaction.simulate(session.shell)
    if harmed := _harmed(outcome, present.version if present else None):
        raise HostError(f"An upgrade would remove or change {' '.join(harmed)}. No package was changed.")
    if outcome.installs:
        yield transaction.change(f"upgrade {len(outcome.installs)} packages")


def _harmed(outcome: Outcome, driver: str | None) -> list[str]:
    moved = [
        name
        for name, version in outcome.installs.items()
        if re.match(r"libcuda1|libnvidia-compute", name) and driver not in (None, versions.upstream(version))
    ]
    return [*moved, *outcome.removals]

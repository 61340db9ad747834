"""Everyday packages, and an upgrade that leaves the driver where it is."""

from collections.abc import Iterator, Sequence

from dlbox import settings
from dlbox.checks.in_use import jobs_on
from dlbox.configuration import apt_files, driver_pins
from dlbox.plan import vendors
from dlbox.plan.driver_packages import installed
from dlbox.plan.updates import follows_series
from dlbox.records.reads import Extra, Reads
from dlbox.resources import Limits, Packages
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Step
from dlbox.unknown import required

_BUILD_TOOLS = ("build-essential", "cmake", "git", "pkg-config", "python3-dev", "python3-pip", "python3-venv")
_SCIENCE = ("python3-matplotlib", "python3-numpy", "python3-pandas", "python3-scipy", "python3-sklearn")


def step(packages: Sequence[str] = ()) -> Step:
    def declare(host: Context) -> Iterator[Declared]:
        named = settings.value("packages", packages if isinstance(packages, str) else list(packages))
        if host.settings.upgrade:
            yield from _upgrade(host)
        usual = (*_BUILD_TOOLS, *_SCIENCE) if host.settings.base_packages else ()
        yield from apt.require(host, *usual, *host.settings.packages, *named)

    return Step(
        "packages",
        "base packages",
        declare,
        wanted=lambda asked: asked.base_packages or asked.packages or asked.upgrade,
        reads=Reads(extras=(Extra.DOCKER,)),
    )


def _upgrade(host: Context) -> Iterator[Declared]:
    machine, stack, present = host.machine, host.stack, installed(host.machine)
    if vendor := vendors.owner(machine):
        yield Note(f"Its packages are not upgraded, since {vendor} is updated as a whole, by its own tools.")
        return
    pins = driver_pins.present_pin(machine)
    if present and present.source == "unmanaged" and not follows_series(machine):
        yield Note(f"The kernel is not upgraded, since nothing would build driver {present.version} for a new one.")
    pins |= apt_files.cudnn_pin(stack.cudnn) if stack else {}
    if host.settings.docker or required(machine.docker).has_shim:
        pins |= apt_files.containers_pin()
    if jobs_on(machine):
        yield Note("CUDA's and cuDNN's libraries are not upgraded while a job may yet load them.")
        pins |= apt_files.libraries_pin()
    limits = Limits(driver=present.version if present else None, core_only=True)
    upgrade = Packages("upgrade", "upgrade the packages", pins=pins, verb="dist-upgrade", limits=limits)
    yield from apt.transaction(host, upgrade)

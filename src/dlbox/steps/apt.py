"""What every step that installs packages needs: the sources first, and a transaction that leaves the driver alone."""

import stat
from collections.abc import Iterator
from dataclasses import replace

from dlbox import paths
from dlbox.configuration import apt_files, driver_pins
from dlbox.configuration.apt_files import Files
from dlbox.errors import Unreachable
from dlbox.plan import driver_packages, presence, vendors
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script
from dlbox.resources import Action, File, Packages, Purpose
from dlbox.steps.context import Context, Declared, Note


def files(wanted: Files) -> list[File]:
    return [File(path, content) for path, content in wanted.items()]


def sources(host: Context, always: str | None = None) -> Iterator[File | Note]:
    """The stack's repositories, the one named by `always`, and the pin that keeps NVIDIA's from taking over."""
    machine, settings, stack = host.machine, host.settings, host.stack
    if stack is None:
        return
    # While a swap waits, the sources are those of the awaited driver, so that it can be downloaded. The pin still
    # shields the installed one.
    shielded = (stack.awaited and driver_packages.installed(machine)) or stack.driver
    stack = replace(stack, driver=stack.awaited or stack.driver)
    if always == "distro" or presence.needs_source(machine, stack, "distro") or paths.COMPONENTS in machine.files:
        # This file repeats the host's own entries, which may hold a password, so it is private if one of theirs is.
        theirs = (one.file for one in machine.sources if apt_files.is_archive(machine, one))
        private = any(not machine.files[path].mode & stat.S_IROTH for path in theirs if path != paths.COMPONENTS)
        yield File(paths.COMPONENTS, apt_files.components(machine)[paths.COMPONENTS], 0o600 if private else 0o644)
    if vendors.keeps_repositories(machine, settings):
        return
    if settings.cuda_repo is False:
        yield from files({paths.REPO_SOURCE: None, paths.APT_PROXY: None})
        return
    required = always == "nvidia" or settings.cuda_repo or presence.needs_source(machine, stack, "nvidia")
    present = apt_files.cuda_entries(machine, settings)
    if not (required or present or stack.uses("nvidia")):
        return
    try:
        repository = host.lookups.cuda_files()
    except Unreachable as error:
        if required:
            raise
        yield Note(f"{error} Nothing is needed from it now.", warning=True)
        repository = {}
    if repository or present:
        # The pin goes first, so that an automatic upgrade never sees the repository without it.
        yield from files(apt_files.repository_pin(machine, settings, shielded))
        yield from files(apt_files.proxy(machine, settings) | repository)


def finish_dpkg(host: Context) -> Iterator[Action]:
    if host.machine.dpkg_interrupted:
        yield Action(
            "finish-dpkg", "finish an interrupted dpkg run", Script("change/finish-dpkg"), once=True, irreversible=True
        )


def transaction(host: Context, packages: Packages) -> Iterator[Declared]:
    """A transaction with what must come before it: the sources, and the end of an interrupted dpkg run."""
    yield from sources(host)
    yield from finish_dpkg(host)
    yield packages


def install(host: Context, packages: Packages) -> Iterator[Declared]:
    """A transaction in which apt must leave the driver as it is."""
    stack, have = host.stack, host.machine.driver.library
    if stack and host.expects("driver") and not presence.has_driver(host.machine, stack.driver):
        have = stack.driver.version
    packaged = bool(stack and stack.driver.source != "unmanaged")
    limits = replace(packages.limits, driver=have, driver_is_packaged=packaged)
    return transaction(host, replace(packages, limits=limits))


def require(host: Context, *names: str) -> Iterator[Declared]:
    """Install those of these packages that the host lacks, and that no change before this one brings."""
    coming = {one for change in host.coming if isinstance(change.resource, Packages) for one in change.resource.install}
    if missing := [name for name in dict.fromkeys(names) if not host.machine.has_exactly(name) and name not in coming]:
        listed = " ".join(missing)
        yield from install(host, Packages(f"tools:{listed}", f"install {listed}", missing, purpose=Purpose.TOOLS))


def pins_for_driver(host: Context, stack: Stack) -> Files:
    """What keeps a transaction to the planned driver, whatever pins the host has."""
    if presence.has_driver(host.machine, stack.driver):
        return driver_pins.present_pin(host.machine)
    return driver_pins.during_change(host.lookups.offers().archive, stack.driver)

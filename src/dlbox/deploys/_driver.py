"""Step: switch to the right NVIDIA driver."""

import re
from collections.abc import Iterator
from shlex import quote

from pyinfra.api import deploy

from dlbox import catalog, paths, versions
from dlbox.checks import blockers
from dlbox.deploys import _packages
from dlbox.deploys._converge import converge, refuse_on, require_space
from dlbox.deploys._session import Session
from dlbox.machine import Kernel
from dlbox.operations import files
from dlbox.operations.apt import Outcome, Transaction
from dlbox.operations.shell import Change, HostError
from dlbox.plan import apt_files
from dlbox.plan.offers import guessed_flavours, kernel_flavours
from dlbox.plan.stack import DriverChoice, Stack

# nova is nouveau's successor, and claims Turing and newer cards on some kernels.
_BLACKLIST = apt_files.owned(
    "".join(f"blacklist {module}\n" for module in ("nouveau", "nova", "nova_core", "nova_drm", "nvidiafb"))
    + "options nouveau modeset=0\n"
)
# NVIDIA's metapackages that tie a toolkit to a driver. The toolkit itself stays when they go.
_BUNDLES = re.compile(r"cuda|cuda-\d+-\d+|cuda-(runtime|demo-suite)-\d+-\d+")


@deploy("driver")
def driver() -> None:
    """
    Install the planned driver in one apt transaction, pin it, and keep nouveau and nova off the cards.
    It never reboots, and never changes the driver under a running job.
    """
    converge(name="Switch the driver", step=_changes, log="driver")


def _changes(session: Session, stack: Stack) -> Iterator[Change]:
    chosen = stack.driver
    for gpu in session.machine.gpus:
        if gpu not in session.machine.cards:
            session.say(f"The {gpu} is bound to {gpu.driver}, and is left alone.")
    if chosen.source == "unmanaged":
        session.say(f"Driver {chosen.version} fits and no package owns it, so it is left alone.")
        return
    require_space(session, stack, ["driver"])
    refuse_on(blockers.driver_change(session.machine, stack))

    pins = apt_files.driver_pin(chosen)
    if chosen.install:
        transaction = Transaction("driver", [*chosen.install, *_headers(session, stack)], chosen.remove, pins)
        description = f"install driver {chosen.version} ({chosen.flavour}, {'pre-signed' if chosen.signed else 'DKMS'})"
        yield from _packages.install(
            session, stack, description, transaction, lambda outcome: _objection(chosen, outcome)
        )
    elif not chosen.signed and (headers := _headers(session, stack)):
        transaction = Transaction("driver", headers, pins=pins)
        yield from _packages.install(session, stack, f"install {' '.join(headers)}", transaction)
    yield from files.put(session.machine, pins)
    if chosen.install and session.executing:
        yield from _ensure_module(session, chosen)

    # nouveau goes only now: had the build failed, it would be all that drives the screen.
    stale = (
        session.machine.files.get(paths.BLACKLIST) is None
        or session.machine.files[paths.BLACKLIST].content != _BLACKLIST
    )
    yield from files.put(session.machine, {paths.BLACKLIST: _BLACKLIST})
    for kernel in _kernels_in_use(session):
        if kernel.initramfs_blacklist is False or (stale and (kernel.initramfs_blacklist or not session.executing)):
            yield _rebuild_initramfs(kernel)


def _kernels_in_use(session: Session) -> list[Kernel]:
    """The running kernel and the next. Older ones keep their initramfs, as a way back."""
    state = session.machine.driver
    return [kernel for kernel in state.kernels if kernel == state.next_kernel or kernel.release == state.running_kernel]


def _headers(session: Session, stack: Stack) -> list[str]:
    """The metapackage, so that future kernels come with headers, and those of the kernels in use."""
    machine = session.machine
    flavours = guessed_flavours(machine) if stack.driver.install else kernel_flavours(machine)
    wanted = [f"linux-headers-{flavour}" for flavour in flavours]
    if stack.driver.install and not stack.driver.signed:
        wanted += [f"linux-headers-{kernel.release}" for kernel in _kernels_in_use(session) if not kernel.headers]
    return [name for name in wanted if not machine.has(name) and session.repositories.offers(machine).has(name)]


def _objection(chosen: DriverChoice, outcome: Outcome) -> str | None:
    others = [name for name in outcome.removals if not catalog.is_driver_package(name) and not _BUNDLES.fullmatch(name)]
    if others:
        return f"also remove {' '.join(others)}. Remove them yourself if they are not needed"
    for name, version in outcome.installs.items():
        is_core = re.match(r"libcuda1|libnvidia-compute|nvidia-kernel-common-\d|nvidia.*-dkms", name)
        if is_core and versions.upstream(version) != chosen.version:
            return f"really install {name} {version}. Set dlbox_driver to a version that the repository has"
    return None


def _ensure_module(session: Session, chosen: DriverChoice) -> Iterator[Change]:
    def lacking() -> Kernel | None:
        kernel = session.machine.driver.next_kernel
        built = kernel and kernel.module and (kernel.module.version, kernel.module.flavour)
        return None if built == (chosen.version, chosen.flavour) else kernel

    if (kernel := lacking()) and kernel.headers and not chosen.signed:
        release = quote(kernel.release)
        yield Change(f"build the module for {kernel.release}", f"dkms autoinstall -k {release}\ndepmod {release}")
    if kernel := lacking():
        working = [one.release for one in session.machine.driver.kernels if one.module]
        cause = "" if kernel.headers or chosen.signed else " Its headers are not installed, and no repository has them."
        advice = (
            f"The last kernel with a module is {working[-1]}." if working else "Install a kernel from the distribution."
        )
        raise HostError(
            f"Kernel {kernel.release} boots next and has no module for driver {chosen.version}.{cause} "
            f"Do not reboot into it. {advice}"
        )


def _rebuild_initramfs(kernel: Kernel) -> Change:
    release = quote(kernel.release)
    return Change(
        f"rebuild the initramfs of {kernel.release}",
        f"if command -v update-initramfs >/dev/null; then update-initramfs -u -k {release}\n"
        f"else dracut --force /boot/initrd.img-{release} {release}; fi",
    )

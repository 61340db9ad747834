"""Step: switch to the right NVIDIA driver."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from shlex import quote

from pyinfra.api import deploy

from dlbox import catalog, paths, versions
from dlbox.checks import blockers
from dlbox.checks.driver import kernel_compiler, last_good_kernel
from dlbox.deploys import _packages
from dlbox.deploys._converge import converge, refuse_on, require_space
from dlbox.deploys._session import Session
from dlbox.facts.driver import JOBS
from dlbox.machine import Kernel
from dlbox.operations import files
from dlbox.operations.apt import Outcome, Transaction
from dlbox.operations.shell import Change, HostError
from dlbox.plan import apt_files, driver_packages, freeze, kernels
from dlbox.plan.stack import DriverChoice, Stack

# nova is nouveau's successor, and claims Turing and newer cards on some kernels.
_BLACKLIST = apt_files.owned(
    "".join(f"blacklist {module}\n" for module in ("nouveau", "nova", "nova_core", "nova_drm", "nvidiafb"))
    + "options nouveau modeset=0\n"
)
# dracut copies /etc/modprobe.d only into an image that is made for one host.
_DRACUT = apt_files.owned(f'install_optional_items+=" {paths.BLACKLIST} {paths.PROFILING} "\n')


@deploy("driver")
def driver() -> None:
    """
    Install the planned driver in one apt transaction, freeze it with its kernel, and keep nouveau and nova off the
    cards. It never changes the driver under a running job.
    """
    converge(name="Switch the driver", step=changes, log="driver")


def changes(session: Session, stack: Stack) -> Iterator[Change]:
    chosen = stack.driver
    for gpu in session.machine.gpus:
        if gpu not in session.machine.cards:
            session.say(f"The {gpu} is bound to {gpu.driver}, and is left alone.")
    if not chosen.managed:
        why = "dlbox_driver is False" if chosen.hands_off else "no package owns it"
        session.say(f"Driver {chosen.version} fits and {why}, so it is left alone.")
        yield from files.put(session.machine, freeze.NONE)
        return
    require_space(session, stack, ["driver"])
    refuse_on(blockers.driver_change(session.machine, stack))

    if chosen.install:
        yield from _install(session, stack)
    elif parts := _kernel_parts(session, stack):
        pins = _packages.driver_pins(session, stack)
        transaction = Transaction("driver", parts, pins=pins, automatic=list(filter(kernels.is_for_one_kernel, parts)))
        yield from _packages.install(session, stack, f"install {' '.join(parts)}", transaction)
    if chosen.install and not session.executing:
        yield Change("freeze the new driver and its kernel", "")
    else:
        yield from files.put(session.machine, freeze.files(session.machine))

    # nouveau goes only now: had the build failed, it would be all that drives the screen.
    stale = (
        session.machine.files.get(paths.BLACKLIST) is None
        or session.machine.files[paths.BLACKLIST].content != _BLACKLIST
    )
    yield from files.put(session.machine, {paths.BLACKLIST: _BLACKLIST} | dracut_conf(session))
    for kernel in kernels_in_use(session):
        if kernel.initramfs_blacklist is False or (stale and (kernel.initramfs_blacklist or not session.executing)):
            refuse_on(blockers.boot_space(session.machine, "error"))
            yield rebuild_initramfs(kernel)


def _install(session: Session, stack: Stack) -> Iterator[Change]:
    machine, chosen = session.machine, stack.driver
    kernel, offers = machine.driver.next_kernel, session.repositories.offers(machine)
    assert kernel
    boots = chosen.kernels[-1] if chosen.kernels else kernel.release
    advice = f"Do not reboot into it.{last_good_kernel(machine)}"
    if not (chosen.signed or boots != kernel.release or kernel.headers or offers.has(f"linux-headers-{boots}")):
        raise HostError(
            f"Kernel {kernel.release} boots next, and no repository has its headers to build the driver with. "
            f"{advice} Install its headers, or a kernel from the distribution."
        )
    gcc = None if chosen.signed else kernel_compiler(machine)
    if gcc and not (machine.has(f"gcc-{gcc}") or offers.has(f"gcc-{gcc}")):
        session.warn(f"Kernel {kernel.release} was built by gcc {gcc}, which no repository has. The default is tried.")
        gcc = None
    before = ""
    if blockers.needs_idle(machine, chosen):
        # The download, and the wait for dpkg's lock, leave time for a job to start.
        before = f"if {JOBS}\nthen echo 'error: a job has just started on a GPU. Run again later.'; exit 1; fi\n"
    if machine.driver.runfile:
        session.warn("The runfile driver is uninstalled first. If the packages then fail, it cannot be put back.")
        before += "nvidia-uninstall --silent"
    switch = driver_packages.switch(machine, offers.archive, chosen)
    if any(":i386" in name for name in switch.remove) and not any(":i386" in name for name in switch.install):
        session.warn(f"Driver {chosen.version} has no 32-bit libraries on offer, so the old ones go with no successor.")
    parts, old = _kernel_parts(session, stack), driver_packages.installed(machine)
    named = {argument.partition("=")[0] for argument in switch.install}
    transaction = Transaction(
        "driver",
        [*switch.install, *(name for name in parts if name not in named), *([f"gcc-{gcc}"] if gcc else [])],
        switch.remove,
        _packages.driver_pins(session, stack),
        gcc,
        before,
        undoable=True,
        automatic=[name for name in parts if name.startswith("linux-modules-extra")],
        manual=driver_packages.held_by_bundles(machine),
        # Ubuntu and NVIDIA put the same files, such as the firmware, into packages that know nothing of each other.
        overwrite=bool(old and old.source != chosen.source),
    )
    release = quote(boots)
    # A package can install without having built anything.
    proof = f"""
built() {{
    find /lib/modules/{release}/ -name 'nvidia*.ko*' -exec modinfo -F version {{}} + | grep -qxF {quote(chosen.version)}
}}
built || {{ ! command -v dkms || dkms autoinstall -k {release} || true; }}
built || {{ compiler_errors; echo "error: driver {chosen.version} has no module for kernel {boots}"; exit 1; }}
depmod {release}
"""
    description = f"install driver {chosen.version} ({chosen.flavour}, {'pre-signed' if chosen.signed else 'DKMS'})"
    description += f" with kernel {boots}" if boots != kernel.release else ""

    def restore() -> Iterator[Change]:
        if machine.driver.runfile and not session.machine.driver.runfile:
            session.warn(
                "The runfile driver is gone and no other is installed. Run its installer again, or the deploy."
            )
        elif machine.driver.library and not kernel.module:
            session.warn(f"Kernel {kernel.release} boots next and has no driver. {advice}")
        yield from _restore_apt_files(session)

    for change in _packages.install(session, stack, description, transaction, partial(_objection, chosen), proof):
        yield replace(change, undo=restore) if change.description == description else change


def _restore_apt_files(session: Session) -> Iterator[Change]:
    """The sources and pins that this run wrote were for a driver that is not there."""
    then, now = (session.original or session.machine).files, session.machine.files
    ours = (paths.COMPONENTS, paths.REPO_SOURCE, paths.REPO_KEYRING, paths.REPO_PIN, paths.APT_PROXY)
    edited = [
        path for path, file in now.items() if path.startswith("/etc/apt/") and b"Disabled by dlbox" in file.content
    ]
    yield from files.put(
        session.machine, {path: then[path].content if path in then else None for path in (*ours, *edited)}
    )


def dracut_conf(session: Session) -> apt_files.Files:
    return {paths.DRACUT: _DRACUT} if session.machine.has("dracut") else {}


def kernels_in_use(session: Session) -> list[Kernel]:
    """The running kernel and the next. Older ones keep their initramfs, as a way back."""
    state = session.machine.driver
    return [kernel for kernel in state.kernels if kernel == state.next_kernel or kernel.release == state.running_kernel]


def _kernel_parts(session: Session, stack: Stack) -> list[str]:
    """What the kernels in use lack, and the metapackage that makes future kernels come with their headers."""
    machine, chosen = session.machine, stack.driver
    wanted = list(filter(None, [kernels.missing_extra(machine)]))
    if chosen.install:
        wanted += [f"linux-headers-{flavour}" for flavour in kernels.guessed_flavours(machine)]
    elif not chosen.signed:
        wanted += [f"linux-headers-{flavour}" for flavour in kernels.flavours(machine)]
    if chosen.install and not chosen.signed:
        wanted += [f"linux-headers-{kernel.release}" for kernel in kernels_in_use(session) if not kernel.headers]
    return [name for name in wanted if not machine.has(name) and session.repositories.offers(machine).has(name)]


def _objection(chosen: DriverChoice, outcome: Outcome) -> str | None:
    others = [
        name
        for name in outcome.removals
        if not catalog.is_driver_package(name) and not driver_packages.BUNDLES.fullmatch(name)
    ]
    if others:
        return f"also remove {' '.join(others)}. Remove them yourself if they are not needed"
    for name, version in outcome.installs.items():
        is_core = re.match(r"libcuda1|libnvidia-compute|nvidia-kernel-common-\d|nvidia.*-dkms", name)
        if is_core and versions.upstream(version) != chosen.version:
            return f"really install {name} {version}. Set dlbox_driver to a version that the repository has"
    return None


def rebuild_initramfs(kernel: Kernel) -> Change:
    release = quote(kernel.release)
    return Change(
        f"rebuild the initramfs of {kernel.release}",
        f"if command -v update-initramfs >/dev/null; then update-initramfs -u -k {release}\n"
        f"else dracut --force /boot/initrd.img-{release} {release}; fi\n"
        f"rm -f {paths.REBOOTED}",
    )

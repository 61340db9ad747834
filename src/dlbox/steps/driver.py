"""The NVIDIA driver, frozen with its kernel, and the blacklist that keeps nouveau and nova off the cards."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dlbox import catalog, paths
from dlbox.checks import blockers
from dlbox.checks.advice import next_boot_danger
from dlbox.checks.driver import has_failed_before, kernel_compiler, last_good_kernel
from dlbox.configuration import apt_files, driver_pins
from dlbox.configuration.marks import owned
from dlbox.errors import HostError
from dlbox.plan import driver_packages, fabric, kernels, presence
from dlbox.plan.stack import DriverChoice, Stack
from dlbox.plan.swap import Route
from dlbox.records.driver import Kernel
from dlbox.records.machine import Machine
from dlbox.records.reads import Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, Download, File, Handling, Later, Limits, Packages, Purpose
from dlbox.steps import apt, loading
from dlbox.steps import kernels as kernel_steps
from dlbox.steps.context import Context, Declared, Note, Obstacle, PutOff, gpu_step, obstacles

# nova is nouveau's successor, and claims Turing and newer cards on some kernels.
_BLACKLIST = owned(
    "".join(f"blacklist {module}\n" for module in ("nouveau", "nova", "nova_core", "nova_drm", "nvidiafb"))
    + "options nouveau modeset=0\n"
)
# dracut copies /etc/modprobe.d only into an image that is made for one host.
_DRACUT = owned(f'install_optional_items+=" {paths.BLACKLIST} {paths.PROFILING} "\n')


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    machine, chosen = host.machine, stack.driver
    for gpu in machine.gpus:
        if gpu not in machine.cards:
            yield Note(f"The {gpu} is bound to {gpu.driver}, and is left alone.")
    if stack.awaited:
        yield from _prepare_waiting_swap(host, stack, stack.awaited)
        if stack.awaited == chosen:
            return
    else:
        yield from obstacles(blockers.driver_change(machine, stack))
    if not chosen.managed:
        yield Note(f"Driver {chosen.version} fits and {chosen.hands_off or 'no package owns it'}, so it is left alone.")
        yield from apt.files(driver_pins.NONE | dict.fromkeys(kernel_steps.HOOK_FILES))
        return

    lacking = not presence.has_driver(machine, chosen)
    parts = _kernel_parts(host, stack, lacking)
    manager = fabric.offer(host.lookups.offers().archive, chosen) if fabric.is_lacking(machine, chosen) else None
    if lacking:
        yield from _install(host, stack, [*parts, str(manager)] if manager else parts)
    elif parts:
        yield from apt.install(host, _kernel_parts_transaction(host, stack, parts))
    if manager and not lacking:
        present = fabric.installed(machine)
        old = [present.name] if present and present.name != manager.name else []
        pins = driver_pins.during_change(host.lookups.offers().archive, chosen)
        packages = Packages(
            "driver:fabric-manager",
            "install Fabric Manager",
            [str(manager)],
            old,
            pins=pins,
            purpose=Purpose.DRIVER,
            limits=Limits(removable=fabric.NAME),
        )
        yield from apt.install(host, packages)
    unsettled = lacking or parts or manager or host.expects("packages")
    if unsettled:
        yield Later(f"freeze the driver and its kernel, in {paths.DRIVER_PIN} and {paths.DRIVER_KEEP}")
    else:
        yield from apt.files(driver_pins.files(machine))
        yield from kernel_steps.hook()
        yield from kernel_steps.next_boot(machine)

    # nouveau goes only now: had the build failed, it would be all that drives the screen.
    yield from (File(paths.BLACKLIST, _BLACKLIST), *dracut_conf(machine))
    stale = paths.BLACKLIST not in machine.files or machine.files[paths.BLACKLIST].content != _BLACKLIST
    outdated = [
        one
        for one in kernels_in_use(machine)
        if one.initramfs_blacklist is False or one.initramfs_stale or (stale and one.initramfs_mb)
    ]
    if outdated:
        yield from obstacles(blockers.boot_space(machine, "error"))
    if unsettled and outdated:
        yield Later("rebuild the initramfs of the running kernel and the next")
    elif outdated:
        yield from (rebuild_initramfs(one, f"rebuild the initramfs of {one.release}") for one in outdated)


def _prepare_waiting_swap(host: Context, stack: Stack, awaited: DriverChoice) -> Iterator[Declared]:
    """Prepare a swap that must wait, and see that the next boot has the driver that works."""
    machine, swap, planned = host.machine, stack.swap, replace(stack, driver=awaited)
    assert swap
    if has_failed_before(machine, awaited):
        fix = f"Choose another dlbox_driver. To let dlbox try this one again, delete {paths.REBOOTED}."
        yield Obstacle(f"{swap.reason} {fix}")
    is_boot_unsafe = bool(next_boot_danger(machine.driver, has_cards=True))
    found = blockers.driver_change(machine, planned)
    yield from obstacles(one for one in found if not (is_boot_unsafe and one.code == "gpu-busy"))
    yield from kernel_steps.next_boot(machine)
    for declared in _install(host, planned, _kernel_parts(host, planned, with_new_driver=True)):
        if isinstance(declared, Packages):
            pins = {**declared.pins, **apt_files.repository_pin(machine, host.settings, awaited)}
            due, later = declared.download_mark not in machine.links, replace(declared, pins=pins)
            description = f"download driver {awaited.version}"
            yield Download("download-driver", description, later.download, due, needs_lists=True, packages=later)
        elif isinstance(declared, Obstacle | File):
            yield declared
    text = f"{swap.reason} Driver {machine.driver.loaded} stays until then."
    yield PutOff(text, stops=stack.driver == awaited, needs_consent=swap.lacks_only_consent)


def _kernel_parts_transaction(host: Context, stack: Stack, parts: list[str]) -> Packages:
    handling = Handling(automatic=list(filter(kernels.is_for_one_kernel, parts)))
    description, pins = f"install {' '.join(parts)}", apt.pins_for_driver(host, stack)
    return Packages("driver:kernel-parts", description, parts, pins=pins, purpose=Purpose.DRIVER, handling=handling)


def _install(host: Context, stack: Stack, parts: list[str]) -> Iterator[Declared]:
    """The transaction that installs the stack's driver in place of any other, with the packages in `parts`."""
    machine, chosen, kernel = host.machine, stack.driver, host.machine.driver.next_kernel
    if not kernel:
        return
    offers, boots = host.lookups.offers(), chosen.kernels[-1] if chosen.kernels else kernel.release
    stay = f"Do not reboot into it.{last_good_kernel(machine)}"
    if not (chosen.signed or boots != kernel.release or kernel.headers or offers.has(f"linux-headers-{boots}")):
        raise HostError(
            f"Kernel {kernel.release} boots next, and no repository has its headers to build the driver with. "
            f"{stay} Install its headers, or a kernel from the distribution."
        )
    gcc = None if chosen.signed else kernel_compiler(machine)
    if gcc and not (machine.has(f"gcc-{gcc}") or offers.has(f"gcc-{gcc}")):
        yield Note(
            f"Kernel {kernel.release} was built by gcc {gcc}, which no repository has. The default is tried.",
            warning=True,
        )
        gcc = None
    advice = ""
    if machine.driver.library and not kernel.module:
        advice = f"Kernel {kernel.release} boots next and has no driver. {stay}"
    if machine.driver.runfile:
        yield Note(
            "The runfile driver is uninstalled first. If the packages then fail, it cannot be put back.", warning=True
        )
        advice = "If the runfile driver is gone, no other is installed: run its installer again, or the deploy."
    switch, old = driver_packages.switch(machine, offers.archive, chosen), driver_packages.installed(machine)
    if any(":i386" in name for name in switch.remove) and not any(":i386" in name for name in switch.install):
        names = " ".join(name for name in switch.remove if ":i386" in name)
        yield Obstacle(
            f"Driver {chosen.version} has no 32-bit libraries on offer, and programs may need the present ones. Choose "
            f"another driver or, if nobody needs them, run `sudo apt remove {names}`."
        )

    named = {argument.partition("=")[0] for argument in switch.install}
    own = (
        name for name in machine.packages if catalog.is_driver_package(name) or driver_packages.BUNDLES.fullmatch(name)
    )
    description = f"install driver {chosen.version} ({chosen.flavour}, {'pre-signed' if chosen.signed else 'DKMS'})"
    if boots != kernel.release:
        description += f" with kernel {boots}"
    install = [*switch.install, *(name for name in parts if name.partition("=")[0] not in named)]
    if gcc:
        install.append(f"gcc-{gcc}")
    handling = Handling(
        gcc=gcc,
        before=Script("change/remove-runfile") if machine.driver.runfile else None,
        after=Script("change/prove-module", kernel=boots, version=chosen.version),
        automatic=[name for name in parts if name.startswith("linux-modules-extra")],
        manual=driver_packages.held_by_bundles(machine),
        # Ubuntu and NVIDIA put the same files, such as the firmware, into packages that know nothing of each other.
        overwrite=bool(old and old.source != chosen.source),
        loses_files=machine.driver.runfile,
    )
    if stack.swap and stack.swap.route is Route.RELOAD:
        handling = loading.with_reload(handling, machine, chosen.version)
        description += ", and load it"
    packages = Packages(
        "driver",
        description,
        install,
        switch.remove,
        pins=apt.pins_for_driver(host, stack),
        due=True,
        purpose=Purpose.DRIVER,
        limits=Limits(removable="|".join(map(re.escape, own)), driver=chosen.version, core_only=True),
        handling=handling,
        needs_idle=blockers.needs_idle(machine, chosen),
        is_swap=bool(stack.swap) and not machine.driver.runfile,
        advice=advice,
    )
    yield from apt.transaction(host, packages)


def _kernel_parts(host: Context, stack: Stack, with_new_driver: bool) -> list[str]:
    """What the kernels in use lack, and the metapackage that makes future kernels come with their headers."""
    machine, built_here = host.machine, not stack.driver.signed
    wanted = [extra] if (extra := kernels.missing_extra(machine)) else []
    if with_new_driver:
        wanted += [f"linux-headers-{flavour}" for flavour in kernels.guessed_flavours(machine)]
    elif built_here:
        wanted += [f"linux-headers-{flavour}" for flavour in kernels.flavours(machine)]
    if with_new_driver and built_here:
        wanted += [f"linux-headers-{kernel.release}" for kernel in kernels_in_use(machine) if not kernel.headers]
    return [name for name in wanted if not machine.has(name) and host.lookups.offers().has(name)]


def dracut_conf(machine: Machine) -> list[File]:
    return [File(paths.DRACUT, _DRACUT)] if machine.has("dracut") else []


def kernels_in_use(machine: Machine) -> list[Kernel]:
    """The running kernel and the next. Older ones keep their initramfs, as a way back."""
    state = machine.driver
    return [
        kernel
        for kernel in state.kernels
        if kernel in (state.next_kernel, state.booting_kernel) or kernel.release == state.running_kernel
    ]


def rebuild_initramfs(kernel: Kernel, description: str) -> Action:
    return Action(f"initramfs:{kernel.release}", description, Script("change/initramfs", kernel=kernel.release))


_READS = Reads(
    files=(paths.BLACKLIST, paths.DRACUT, paths.DRIVER_KEEP, *kernel_steps.HOOK_FILES),
    links=(f"{paths.CACHE}/apt/driver/whole-*",),
)
STEP = gpu_step("driver", "driver", _declare, reads=_READS, installs=("driver",), needs_reboot=True)

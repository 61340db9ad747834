"""The driver: whether it fits the cards, is whole, and will be there after the next boot."""

import re
from collections.abc import Iterator

from dlbox import catalog, paths
from dlbox.checks import DEPLOY, Deploy, Finding, Fix, Restart, kernel_log, warned
from dlbox.checks.advice import lacks_initramfs
from dlbox.checks.in_use import once_jobs_end
from dlbox.configuration import driver_pins
from dlbox.plan import kernels, presence, vendors
from dlbox.plan.cards import Cards
from dlbox.plan.driver_packages import installed
from dlbox.plan.stack import DriverChoice, Stack
from dlbox.records.driver import DriverState, Kernel
from dlbox.records.machine import Machine
from dlbox.settings import Settings

_MODULE = r"nvidia(-current(-open)?|[-_]uvm)?"
_FORBIDS = re.compile(
    rf"alias {_MODULE} (off|null)|install {_MODULE} \S*(true|false)|module_blacklist=(.*,)?{_MODULE}(,.*)?"
)
# These stop only the loading at boot: a program can still ask for the module by name.
_DISCOURAGES = re.compile(r"blacklist nvidia(-current(-open)?)?|(modprobe|rd.driver).blacklist=(.*,)?nvidia(,.*)?")


def judge(machine: Machine, settings: Settings, cards: Cards) -> Iterator[Finding]:
    present, state, why = installed(machine), machine.driver, vendors.why_hands_off(machine, settings)
    ours = not why
    fix: Fix = DEPLOY if ours else f"Tell whoever looks after the driver: {why}."
    if present is None:
        holders = f"{others(machine)} holds the cards, and no" if others(machine) else "No"
        yield Finding("driver-missing", "error", f"{holders} NVIDIA driver is installed.", fix)
        return
    # Where there is no dpkg, its packages are not known.
    if ours and present.source == "unmanaged" and machine.has("dpkg"):
        fix = "Install it again, or set dlbox_replace_runfile = True to move to packages."
        message = f"No package owns driver {present.version}, so a kernel update may leave it behind."
        yield Finding("driver-unmanaged", "info", message, f"If so: {fix[0].lower()}{fix[1:]}")
    if problem := cards.flavour_problem(present.flavour):
        yield Finding("wrong-module", "error", f"The {present.flavour} module is installed, but {problem}.", fix)
    if problem := cards.driver_problem(present.branch):
        yield Finding("driver-unfit", "error", f"Driver {present.version} is installed, but {problem}.", fix)
    if state.booting_kernel:
        yield from module_for(machine, state.booting_kernel, fix)
        yield from _initramfs(machine, state.booting_kernel, ours=ours and present.managed)
    yield from held_boot(machine)
    yield from cannot_load(machine)
    if ours and present.managed:
        yield from _upkeep(machine, present)


def _initramfs(machine: Machine, kernel: Kernel, *, ours: bool) -> Iterator[Finding]:
    if lacks_initramfs(machine.driver, kernel):
        message = f"Kernel {kernel.release} boots next and has no initramfs, so the host would not start."
        fix = (
            f"Do not reboot yet. Make room in /boot, and run "
            f"`sudo update-initramfs -c -k {kernel.release} && sudo update-grub`."
        )
        yield Finding("initramfs-missing", "error", message, fix)
    elif kernel.initramfs_stale and not ours:
        yield _stale(kernel, f"Run `sudo update-initramfs -u -k {kernel.release}`.")


def _stale(kernel: Kernel, fix: Fix) -> Finding:
    message = f"The initramfs of {kernel.release} holds an older NVIDIA module, which the next boot would load."
    return Finding("initramfs-stale", "error", message, warned("Do not reboot yet.", fix))


def cannot_load(machine: Machine) -> list[Finding]:
    """Reasons why a reboot would not bring the driver."""
    state, places = machine.driver, dict[str, list[str]]()
    for rule in machine.modules.rules:
        # What the running kernel was told counts only where it has kept out a module that was there to load.
        is_past = rule.place == "/proc/cmdline" and not machine.modules.module_predates_boot
        if not is_past and (_FORBIDS.fullmatch(rule.text) or (not state.loaded and _DISCOURAGES.fullmatch(rule.text))):
            places.setdefault(rule.place, []).append(f"`{rule.text}`")
    if len(places) > 1:
        places.pop("/proc/cmdline", None)
    found = [
        Finding(
            "module-blocked", "error", f"{place} keeps the driver from loading: {', '.join(rules)}.", _unblock(place)
        )
        for place, rules in places.items()
    ]
    if (
        machine.modules.module_predates_boot
        and not (found or state.newer_kernel)
        and (failed := _why_not_loaded_at_boot(machine))
    ):
        message = f"The module was there when the host booted, and {failed[0]}.{kernel_log.trouble(machine)}"
        found.append(Finding("module-not-loading", "error", message, f"A reboot will not help. {failed[1]}"))
    return found


def _why_not_loaded_at_boot(machine: Machine) -> tuple[str, str] | None:
    """
    What happened at boot in place of the module's loading, and what to do. None if a deploy has yet to prepare the next
    boot.
    """
    state, kernel = machine.driver, machine.driver.next_kernel
    if not (state.loaded or others(machine)):
        return "did not load", "`sudo modprobe nvidia` shows the cause."
    if not (kernel and kernel.module and kernel.module.version == state.library) or kernel.initramfs_stale:
        return None
    if others(machine):
        if any(blacklist(machine, kernel)):
            return None
        files = " and ".join(machine.modules.forcing)
        fix = (
            f"Take it out of {files}, and run `sudo update-initramfs -u`." if files else "Find what loads that driver."
        )
        return f"{others(machine)} took the cards in spite of the blacklist", fix
    if state.loaded != state.library:
        fix = (
            "Find the other copy with "
            "`modinfo -n nvidia; sudo lsinitramfs /boot/initrd.img-$(uname -r) | grep nvidia`, and remove it."
        )
        return f"a module of {state.loaded} was loaded in its place", fix
    return None


def _unblock(place: str) -> str:
    if place.endswith("/blacklist-nvidia.conf"):
        return "Run `sudo prime-select on-demand`, or delete that file and run `sudo update-initramfs -u`. Then reboot."
    if place == "/proc/cmdline":
        return "Take it off the kernel's command line in the boot loader, and then reboot."
    command = "update-initramfs -u" if place.endswith(".conf") else "update-grub"
    return f"Remove that, run `sudo {command}`, and then reboot."


def others(machine: Machine) -> str:
    """The drivers other than NVIDIA's that hold a card."""
    return " and ".join(sorted({gpu.driver for gpu in machine.cards if gpu.driver and gpu.driver != "nvidia"}))


def last_good_kernel(machine: Machine) -> str:
    working = [kernel.release for kernel in machine.driver.kernels if kernel.module]
    return f" The last kernel with a module is {working[-1]}." if working else ""


def module_for(machine: Machine, kernel: Kernel, fix: Fix) -> Iterator[Finding]:
    """The findings if a kernel has no NVIDIA module, or one of another version than the libraries."""
    library = machine.driver.library
    if kernel.module is None:
        cause = "" if kernel.headers else ", and its headers are not installed"
        message = f"The next boot will have no driver: kernel {kernel.release} has no NVIDIA module{cause}."
        yield Finding(
            "next-boot-no-driver", "error", message + last_good_kernel(machine), warned("Do not reboot yet.", fix)
        )
        if gcc := kernel_compiler(machine):
            message = f"Kernel {kernel.release} was built by gcc {gcc}, which is not this host's default compiler."
            yield Finding(
                "kernel-compiler", "warning", message, Deploy(then=f"It uses gcc-{gcc} for that build alone.")
            )
    elif library and kernel.module.version not in (None, library):
        message = f"The module of kernel {kernel.release} is {kernel.module.version}, and the libraries are {library}."
        yield Finding("driver-mismatch", "error", message, warned("A reboot will not help.", fix))


def kernel_compiler(machine: Machine) -> int | None:
    """The gcc that built the next kernel, if `cc` is another."""
    kernel, release = machine.driver.next_kernel, catalog.os_release(machine.os.name)
    default = machine.driver.default_gcc or (release.gcc if release else None)
    return kernel.gcc if kernel and kernel.gcc != default else None


def _upkeep(machine: Machine, present: DriverChoice) -> Iterator[Finding]:
    if machine.has_met_dlbox and not driver_pins.is_in_force(machine):
        message = (
            f"Driver {present.version} is not frozen together with its kernel, so an upgrade can change it under a "
            "running job, or leave the next boot without it."
        )
        yield Finding("driver-unpinned", "warning", message, DEPLOY)
    missing = [name for flavour in kernels.flavours(machine) if not machine.has(name := f"linux-headers-{flavour}")]
    if missing and not present.signed:
        message = f"{' and '.join(missing)} is not installed, so the next new kernel will get no module."
        yield Finding("headers-missing", "warning", message, DEPLOY)
    if extra := kernels.missing_extra(machine):
        message = f"{extra} is not installed, so the next boot will lack Wi-Fi, sound and many other drivers."
        yield Finding("kernel-incomplete", "warning", message, DEPLOY)
    if machine.driver.next_kernel:
        found = blacklist(machine, machine.driver.next_kernel)
        # The driver's own packages have kept nouveau away so far.
        yield from (one for one in found if machine.has_met_dlbox or one.code != "nouveau-not-blocked")


def blacklist(machine: Machine, kernel: Kernel) -> Iterator[Finding]:
    """The findings if nouveau is not blocked for a kernel, or if its initramfs holds an older NVIDIA module."""
    if paths.BLACKLIST not in machine.files:
        yield Finding("nouveau-not-blocked", "warning", "dlbox's blacklist of nouveau and nova is missing.", DEPLOY)
    elif kernel.initramfs_blacklist is False:
        message = f"The initramfs of {kernel.release} lacks the blacklist, so nouveau or nova may take the cards."
        yield Finding("nouveau-not-blocked", "warning", message, DEPLOY)
    if kernel.initramfs_stale:
        yield _stale(kernel, DEPLOY)


def reboot(machine: Machine, settings: Settings, stack: Stack) -> Iterator[Finding]:
    """The finding that an installed driver waits for a reboot, or that dlbox's reboot did not bring it."""
    state, driver = machine.driver, stack.driver
    if not presence.has_driver(machine, driver) or cannot_load(machine):
        return  # a reboot would not help yet
    if others(machine):
        seen = f"{others(machine)} still holds the cards"
    elif not state.loaded:
        seen = "its module is not loaded"
    elif (state.loaded, state.loaded_flavour or driver.flavour) != (driver.version, driver.flavour):
        seen = f"the {state.loaded_flavour or 'old'} {state.loaded} module is still loaded"
    elif settings.driver_updates and driver.managed and state.newer_kernel:
        seen = f"kernel {state.running_kernel} is still running, and {state.newer_kernel.release} is there"
    else:
        return
    message = f"Driver {driver.version} is installed, but {seen}."
    if _last_reboot_goal(machine) == reboot_goal(machine, stack):
        fix = f"Look for NVRM in dmesg, and at which kernel booted. To let dlbox try again, delete {paths.REBOOTED}."
        yield Finding("reboot-did-not-help", "error", f"{message} dlbox has already rebooted it for this.", fix)
    elif state.is_mismatched:
        yield from mismatch(machine)
    else:
        by_dlbox = " `dlbox deploy --reboot` does that, and then proves the cards." if settings.manage else ""
        yield Finding("reboot-needed", "warning", message, Restart(f"Reboot{once_jobs_end(machine)}.{by_dlbox}"))


def mismatch(machine: Machine) -> Iterator[Finding]:
    """The finding that no CUDA program can start, since the loaded module is not that of the libraries."""
    state = machine.driver
    if not state.is_mismatched:
        return
    if cannot_load(machine) or (state.booting_kernel and not state.has_module(state.booting_kernel)):
        fix = "A reboot will not help until the host's other errors are mended."
        yield Finding("driver-mismatch", "error", describe_mismatch(state), fix)
    else:
        yield Finding("reboot-needed", "error", describe_mismatch(state), Restart(f"Reboot{once_jobs_end(machine)}."))


def describe_mismatch(state: DriverState) -> str:
    return (
        f"No CUDA program can start: driver {state.library} is installed, but the {state.loaded_flavour or 'old'} "
        f"{state.loaded} module is still loaded."
    )


def _last_reboot_goal(machine: Machine) -> str | None:
    """What dlbox last rebooted the host for, until a run has seen that it helped."""
    tried = machine.files.get(paths.REBOOTED)
    goal, _, boot = tried.text.strip().rpartition("\n")[2].rpartition(" from ") if tried else ("", "", "")
    return goal if goal and boot != machine.activity.boot_id else None


def has_failed_before(machine: Machine, driver: DriverChoice) -> bool:
    """Whether dlbox has rebooted into this driver, which is not the loaded one, and has had to take it back."""
    kernel = driver.kernels[-1] if driver.kernels else ""
    return (_last_reboot_goal(machine) or "").startswith(f"{driver.version} {driver.flavour} on {kernel}")


def held_boot(machine: Machine) -> Iterator[Finding]:
    """The finding that the host goes on booting an older kernel, since the newest has no module."""
    state = machine.driver
    if state.held_on and state.next_kernel and not state.has_module(state.next_kernel):
        message = (
            f"Kernel {state.next_kernel.release} has no module for driver {state.library}, so the host goes on "
            f"booting {state.held_on}."
        )
        yield Finding("kernel-held", "warning", message, DEPLOY)


def reboot_pending(machine: Machine) -> Iterator[Finding]:
    """A reboot that is due for the sake of something other than the driver."""
    state = machine.driver
    if state.newer_kernel:
        message = f"Kernel {state.newer_kernel.release} is installed, and {state.running_kernel} is running."
    elif state.reboot_required:
        message = "An updated package has asked for a reboot, in /run/reboot-required."
    else:
        return
    yield Finding(
        "reboot-pending", "info", message, Restart("Reboot when nobody is using the host, and it has no error.")
    )


def reboot_goal(machine: Machine, stack: Stack) -> str:
    """The driver and the kernel that a reboot should bring, as stored in `paths.REBOOTED`."""
    kernel = machine.driver.next_kernel
    return f"{stack.driver.version} {stack.driver.flavour} on {kernel.release if kernel else None}"

"""The NVIDIA driver: in the kernel, on the disk and in the libraries."""

import re
from dataclasses import replace

from dlbox import versions
from dlbox.facts import driver_files, loader
from dlbox.facts.base import ProbeFact, integer, known
from dlbox.facts.holders import HOLDERS, holders
from dlbox.facts.smi import SMI, parse_smi
from dlbox.records.driver import DriverState, Kernel, KernelTrial, Module
from dlbox.records.usage import Holders
from dlbox.remote.probe import Probe, Readings
from dlbox.unknown import Unknown

LOADED = Probe("driver", "the loaded driver")
KERNELS = Probe("kernels", "its kernels and their modules", quick=False)
# The same without opening any initramfs.
KERNELS_AT_A_GLANCE = Probe("kernels", KERNELS.what, quick=True)
# The modules on top of nvidia that lib/modules.sh unloads and loads again.
_OWN_MODULES = ("nvidia_drm", "nvidia_modeset", "nvidia_uvm", "nvidia_peermem")


class Driver(ProbeFact[DriverState]):
    """
    The `loaded`, `on_disk` and `library` versions, `loaded_flavour`, `runfile`, the `jobs` that hold a GPU, and the
    kernel that the boot is `held_on`. Each of the `kernels` has its `release`, `headers`, `gcc`, and a `module` with
    its `path`, `version`, `flavour` and `signer`.

    .. code:: python

        state = host.get_fact(Driver)
        reboot_pending = state.loaded != state.library
    """

    probes = (LOADED, KERNELS, HOLDERS, loader.CACHE, SMI, driver_files.FILES)

    def parse(self, readings: Readings) -> DriverState:
        text, now = readings.text(LOADED), {row[0]: row[1] for row in readings.rows(LOADED, 2)}
        smi_version = parse_smi(readings.text(SMI)).driver
        loaded = _version(now.get("version")) or _version(now.get("banner")) or smi_version
        gcc, users = re.search(r"gcc-(\d{1,2})$", now.get("cc", ""), re.ASCII), readings.parsed(holders)
        library = loader.without_stubs(readings, "libcuda.so.1") or loader.without_stubs(readings, "libnvidia-ml.so.1")
        version = _version((library or "").rpartition(".so.")[2])
        if "runfile" not in now and library in driver_files.strays(readings, loaded):
            version = driver_files.packaged(readings).get("libcuda", version)
        state = DriverState(
            loaded=loaded,
            loaded_flavour=_loaded_flavour(now.get("banner", ""), now.get("taint", "")) if loaded else None,
            # nvidia-smi works only with libraries of the module's version, wherever they are.
            library=smi_version or version,
            runfile="runfile" in now,
            running_kernel=known(now.get("kernel")),
            kernels=_kernels(readings),
            jobs=_names(users, computing=True),
            desktop_programs=_names(users, computing=False),
            dkms_key_enrolled="enrolled" in now,
            default_gcc=int(gcc[1]) if gcc else None,
            reboot_required="reboot-required" in now,
            boot_entry=_boot_entry(text),
            has_grub="grub" in now,
            unload_refused_in=now.get("unload-refused"),
        )
        state = _with_references(state, text)
        state = _with_trial(state, now.get("trial", ""), text)
        in_menu = re.search(r"gnulinux-(\d[^>]*?)-advanced-", now.get("menu", ""))
        state = replace(state, held_on=in_menu[1] if in_menu and not state.boot_entry else None)
        module = state.next_kernel.module if state.next_kernel else None
        return replace(state, on_disk=module.version if module else None)


def _names(users: Holders | Unknown, *, computing: bool) -> tuple[str, ...] | None:
    """The jobs that compute, or those that only draw, as "name (pid)". None if they could not be seen."""
    if isinstance(users, Unknown):
        return None
    return tuple(f"{one.name} ({one.pid})" for one in users.jobs if one.computes == computing)


def _with_references(state: DriverState, text: str) -> DriverState:
    """Add how often the module is in use, and which of the modules on top of it keep it from being unloaded."""
    rows = re.findall(r"^in-use\t(\w+) (\d{1,9}) (\d{1,9})$", text, re.MULTILINE | re.ASCII)
    uses = {name: int(count) - int(modules) for name, count, modules in rows}
    pinning = (name for name, count in uses.items() if name != "nvidia" and (count or name not in _OWN_MODULES))
    return replace(state, references=uses.get("nvidia"), pinned_by=tuple(pinning))


def _with_trial(state: DriverState, noted: str, text: str) -> DriverState:
    """
    Add the kernel's trial that the host has noted as "RELEASE FALLBACK", if that still applies. A trial ends by itself
    when a newer kernel comes, or when either of its kernels goes.
    """
    release, _, fallback = noted.partition(" ")
    if not (state.kernels and state.kernels[-1].release == release and state.kernel(fallback)):
        return state
    # The entry that is set for one boot is then dlbox's own.
    if chosen := _boot_entry(text.replace("next_entry=", "")):
        return replace(state, boot_entry=chosen)
    return replace(state, boot_entry=None, trial=KernelTrial(release, fallback, release in (state.boot_entry or "")))


def _boot_entry(text: str) -> str | None:
    """The entry that GRUB's settings choose for the next boot, or None for the first one."""
    found = dict(re.findall(r"""^\s*(GRUB_DEFAULT|saved_entry|next_entry)=["']?([^"'#\n]*)""", text, re.MULTILINE))
    default = found.get("GRUB_DEFAULT", "").strip()
    entry = (found.get("next_entry") or (found.get("saved_entry", "") if default == "saved" else default)).strip()
    return None if entry in ("", "0") or entry.startswith("gnulinux-simple") else entry


def _version(text: str | None) -> str | None:
    found = re.search(r"(?<![\w.])\d{3}\.\d{2,3}(\.\d{2})?(?![\w.])", text or "", re.ASCII)
    return found[0] if found else None


def _loaded_flavour(banner: str, taint: str) -> str | None:
    if "Kernel Module" in banner:
        return "open" if "Open Kernel" in banner else "proprietary"
    if not taint:
        return None
    return "proprietary" if "P" in taint else "open"


def _kernels(readings: Readings) -> tuple[Kernel, ...]:
    blocks: list[dict[str, str]] = []
    for name, value in readings.rows(KERNELS, 2):
        if name == "kernel":
            blocks.append({})
        if blocks:
            blocks[-1][name] = value
    kernels = [
        Kernel(
            release=block["kernel"],
            headers="headers" in block,
            module=_module(block) if "module" in block else None,
            initramfs_blacklist={"yes": True, "no": False}.get(block.get("blacklist", "")),
            initramfs_mb=_megabytes(integer(block.get("initramfs"))),
            gcc=integer(block.get("gcc")),
            initramfs_stale=_is_stale(block),
            initramfs_unreadable=block.get("blacklist") == "unreadable",
        )
        for block in blocks
        if re.fullmatch(r"\d[A-Za-z0-9.+~_-]*", block["kernel"])
        and not re.search(r"\.(old|bak|dpkg-\w+|signed)$", block["kernel"])
    ]
    return tuple(sorted(kernels, key=lambda kernel: versions.kernel(kernel.release)))


def _megabytes(size: int | None) -> int | None:
    return size // 10**6 + 1 if size else size


def _is_stale(block: dict[str, str]) -> bool:
    """
    Whether a kernel's initramfs holds another module than the one on the disk. The firmware's version in it decides,
    where there is one. Dates are only the fallback, since a package's files keep the date on which it was built.
    """
    firmware, version = block.get("firmware", "").split(), _version(block.get("version"))
    is_other = version not in firmware if firmware and version else "module-is-newer" in block
    return "initramfs-has-module" in block and is_other


def _module(block: dict[str, str]) -> Module:
    flavour = None
    if licence := known(block.get("license")):
        flavour = "open" if "GPL" in licence else "proprietary"
    return Module(
        path=block["module"],
        version=_version(block.get("version")),
        flavour=flavour,
        signer=known(block.get("signer")),
    )

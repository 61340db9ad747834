"""The NVIDIA driver: in the running kernel, on the disk for each kernel, and in the libraries."""

from dataclasses import dataclass

from dlbox.records.base import Record


@dataclass(frozen=True)
class Module(Record):
    path: str
    version: str | None
    flavour: str | None
    signer: str | None


@dataclass(frozen=True)
class Kernel(Record):
    release: str
    headers: bool
    module: Module | None
    # Whether its initramfs holds dlbox's blacklist. None with no image, or if that was not opened.
    initramfs_blacklist: bool | None = None
    initramfs_mb: int | None = None
    # The major version of the gcc that built it.
    gcc: int | None = None
    # Whether its initramfs holds a copy of the module from before the one on the disk.
    initramfs_stale: bool = False
    initramfs_unreadable: bool = False


@dataclass(frozen=True)
class KernelTrial(Record):
    """A new kernel that is booted once, and becomes the default only when it has passed."""

    release: str
    fallback: str
    # Whether that one boot is still to come.
    is_next: bool = False


@dataclass(frozen=True)
class DriverState(Record):
    loaded: str | None = None
    loaded_flavour: str | None = None
    on_disk: str | None = None
    library: str | None = None
    runfile: bool = False
    running_kernel: str | None = None
    kernels: tuple[Kernel, ...] = ()
    # Processes that compute on a GPU, as "name (pid)". None if they could not be seen.
    jobs: tuple[str, ...] | None = ()
    # Programs of someone who is logged in, which only draw with one.
    desktop_programs: tuple[str, ...] | None = ()
    dkms_key_enrolled: bool = False
    default_gcc: int | None = None
    # The entry that GRUB is set to start, if it is not the first.
    boot_entry: str | None = None
    # Whether a package has asked for a reboot, in /run/reboot-required.
    reboot_required: bool = False
    # Whether dlbox can choose the kernel that boots, and the one that it has chosen in place of the newest.
    has_grub: bool = False
    held_on: str | None = None
    trial: KernelTrial | None = None
    # How often the module is in use other than by the driver's other modules. None if it cannot be unloaded at all.
    references: int | None = None
    # The modules on top of it that are in use themselves, or that dlbox does not know.
    pinned_by: tuple[str, ...] = ()
    # The last run of this boot for which the kernel has refused to unload it.
    unload_refused_in: str | None = None

    @property
    def is_mismatched(self) -> bool:
        """Whether the libraries are of another version than the loaded module, so that no CUDA program can start."""
        return bool(self.loaded and self.library and self.loaded != self.library)

    def kernel(self, release: str | None) -> Kernel | None:
        return next((kernel for kernel in self.kernels if kernel.release == release), None)

    def has_module(self, kernel: Kernel | None) -> bool:
        """Whether a kernel has a module for the installed libraries."""
        return bool(kernel and kernel.module and kernel.module.version in (None, self.library))

    @property
    def chosen_kernel(self) -> Kernel | None:
        """The kernel that `boot_entry` names. An entry that is only a number names none."""
        named = [kernel for kernel in self.kernels if kernel.release in (self.boot_entry or "")]
        return max(named, key=lambda kernel: len(kernel.release), default=None)

    @property
    def next_kernel(self) -> Kernel | None:
        """The kernel that the driver must serve. Unless it is told otherwise, a boot loader starts the newest."""
        return self.chosen_kernel or (self.kernels[-1] if self.kernels else None)

    @property
    def booting_kernel(self) -> Kernel | None:
        """The kernel that a reboot would start now. It is an older one while dlbox holds the boot there."""
        if self.trial and self.trial.is_next:
            return self.next_kernel
        return self.kernel(self.held_on) or self.next_kernel

    @property
    def fallback_kernel(self) -> Kernel | None:
        """The kernel to hold the boot on, if the newest is on trial or has no module, and nobody has chosen another."""
        if self.trial:
            fallback = self.kernel(self.trial.fallback)
            if self.running_kernel != self.trial.release or self.has_module(fallback):
                return fallback
        if not self.library or self.boot_entry or self.has_module(self.next_kernel):
            return None
        return next(filter(self.has_module, reversed(self.kernels)), None)

    @property
    def newer_kernel(self) -> Kernel | None:
        """The kernel that boots next, if it was installed after the one that is running."""
        releases, kernel = [one.release for one in self.kernels], self.booting_kernel
        later = releases[releases.index(self.running_kernel) + 1 :] if self.running_kernel in releases else []
        return kernel if kernel and kernel.release in later else None

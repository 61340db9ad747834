"""The NVIDIA driver: in the kernel, on the disk and in the libraries."""

import re
from dataclasses import replace

from dlbox import paths, versions
from dlbox.facts import loader
from dlbox.facts.base import Probe, ProbeFact, Readings, integer, known
from dlbox.facts.smi import SMI, parse_smi
from dlbox.machine import DriverState, Kernel, Module

LOADED = Probe(
    "driver",
    r"""
value=; read -r value </proc/sys/kernel/osrelease; printf 'kernel\t%s\n' "$value"
value=; read -r value </proc/driver/nvidia/version; printf 'banner\t%s\n' "$value"
for name in version taint; do
    value=; read -r value </sys/module/nvidia/$name; printf '%s\t%s\n' $name "$value"
done
for gcc in /usr/bin/gcc-[0-9]*; do [ "$gcc" -ef /usr/bin/cc ] && printf 'cc\t%s\n' "$gcc"; done
grep -shE '^\s*(GRUB_DEFAULT|saved_entry|next_entry)=' /etc/default/grub /etc/default/grub.d/*.cfg /boot/grub/grubenv
[ -e /usr/bin/nvidia-uninstall ] && echo runfile
[ -e /run/reboot-required ] && echo reboot-required
command -v mokutil >/dev/null && for key in /var/lib/dkms/mok.pub /var/lib/shim-signed/mok/MOK.der; do
    [ -e $key ] && mokutil --test-key $key 2>&1 | grep -q 'is already enrolled' && echo enrolled
done
""",
)
# modules.dep names the file that modprobe would load. Debian calls it nvidia-current.
KERNELS = Probe(
    "kernels",
    rf"""
module_path() {{
    sed -nE 's#^([^:]*/nvidia(-current|-tesla[-0-9]*|-legacy-[0-9x]+)?(-open)?\.ko[.a-z]*):.*#\1#p' "$1" | head -n 1
}}
module_info() {{ modinfo "$1" | sed -nE 's/^(version|license|signer): */\1\t/p' | grep .; }}
has_blacklist() {{
    listing=$(lsinitramfs "$1" || lsinitrd "$1") || return
    case $listing in *{paths.BLACKLIST.lstrip("/")}*) echo yes ;; *) echo no ;; esac
}}
for image in /boot/vmlinuz-*; do
    [ -f "$image" ] || continue
    release=${{image#/boot/vmlinuz-}}
    printf 'kernel\t%s\n' "$release"
    [ -e "/lib/modules/$release/build/Makefile" ] && echo headers
    sed -nE '/^CONFIG_GCC_VERSION=/{{s/.*=([1-9][0-9]?)[0-9]{{4}}\s*$/gcc\t\1/p;q}}' "/boot/config-$release"
    stat -L --printf 'initramfs\t%s\n' "/boot/initrd.img-$release"
    module=/lib/modules/$release/$(memo module_path "/lib/modules/$release/modules.dep")
    if [ -f "$module" ]; then printf 'module\t%s\n' "$module"; memo module_info "$module"; fi
    if [ -e {paths.BLACKLIST} ] && [ -e "/boot/initrd.img-$release" ]; then
        printf 'blacklist\t'; memo has_blacklist "/boot/initrd.img-$release" || echo
    fi
done
""",
)
# From /proc, since NVML is down whenever the libraries and the module disagree. Every CUDA program holds
# /dev/nvidia-uvm or a card; a desktop holds a card too, and is told apart by its name.
OPEN_FILES = Probe(
    "open-files",
    r"""
find /proc/[0-9]*/fd -maxdepth 1 \( -lname '/dev/nvidia[0-9]*' -o -lname /dev/nvidia-uvm \
    -o -lname '/var/lib/dpkg/lock*' \) -printf '%h %l\n' |
while read -r folder file; do
    folder=${folder%/fd}
    read -r name <"$folder/comm" && printf '%s\t%s\t%s\n' "${folder#/proc/}" "${name%%	*}" "$file"
done
""",
)
_SERVICES = re.compile(r"nvidia-(persiste|powerd|smi|settings).*|nv-(hosteng|fabricman).*|dcgm.*|nvtop|nvitop")
_DESKTOP = re.compile(r"Xorg|Xwayland|(gnome|mutter|gsd|gdm|xdg|kwin|plasma|sddm|lightdm|xfwm|cinnamon).*")
_DESKTOP_PROGRAMS = re.compile(r"firefox.*|chrome|chromium.*|code")

_NO_JOB = f"{_SERVICES.pattern}|{_DESKTOP.pattern}|{_DESKTOP_PROGRAMS.pattern}"
# Shell that prints the jobs' names, for a script that must look again at the last moment.
JOBS = f"({OPEN_FILES.script}) 2>/dev/null | grep -v /dpkg/ | cut -f 2 | grep -vxE '{_NO_JOB}'"


class Driver(ProbeFact[DriverState]):
    """
    The loaded, on-disk and library versions, and each installed kernel's module and headers.

    .. code:: python

        driver = host.get_fact(Driver)
        reboot_pending = driver.loaded != driver.library
    """

    probes = (LOADED, KERNELS, OPEN_FILES, loader.CACHE, SMI)

    def parse(self, readings: Readings) -> DriverState:
        now = {row[0]: row[1] for row in readings.rows(LOADED, 2)}
        smi_version = parse_smi(readings.text(SMI)).driver
        loaded = _version(now.get("version")) or _version(now.get("banner")) or smi_version
        gcc, holders = re.search(r"gcc-(\d{1,2})$", now.get("cc", ""), re.ASCII), _holders(readings)
        library = loader.resolve(readings, "libcuda.so.1") or loader.resolve(readings, "libnvidia-ml.so.1")
        state = DriverState(
            loaded=loaded,
            loaded_flavour=_loaded_flavour(now.get("banner", ""), now.get("taint", "")) if loaded else None,
            # nvidia-smi works only with libraries of the module's version, wherever they are.
            library=smi_version or _version((library or "").rpartition(".so.")[2]),
            runfile="runfile" in now,
            running_kernel=known(now.get("kernel")),
            kernels=_kernels(readings),
            jobs=tuple(holder for holder, name in holders.items() if not _DESKTOP_PROGRAMS.fullmatch(name)),
            desktop_programs=tuple(holder for holder, name in holders.items() if _DESKTOP_PROGRAMS.fullmatch(name)),
            dkms_key_enrolled="enrolled" in now,
            default_gcc=int(gcc[1]) if gcc else None,
            reboot_required="reboot-required" in now,
            boot_entry=_boot_entry(readings.text(LOADED)),
        )
        module = state.next_kernel.module if state.next_kernel else None
        return replace(state, on_disk=module.version if module else None)


def _boot_entry(text: str) -> str | None:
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
    return ("proprietary" if "P" in taint else "open") if taint else None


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
            initramfs_mb=(size := integer(block.get("initramfs"))) and size // 10**6 + 1,
            gcc=integer(block.get("gcc")),
        )
        for block in blocks
        if re.fullmatch(r"\d[A-Za-z0-9.+~_-]*", block["kernel"])
        and not re.search(r"\.(old|bak|dpkg-\w+|signed)$", block["kernel"])
    ]
    return tuple(sorted(kernels, key=lambda kernel: versions.kernel(kernel.release)))


def _module(block: dict[str, str]) -> Module:
    licence = known(block.get("license"))
    return Module(
        path=block["module"],
        version=_version(block.get("version")),
        flavour=("open" if "GPL" in licence else "proprietary") if licence else None,
        signer=known(block.get("signer")),
    )


def _holders(readings: Readings) -> dict[str, str]:
    return {
        f"{known(name) or 'process'} ({pid})": name
        for pid, name, file in readings.rows(OPEN_FILES, 3)
        if pid.isdigit() and "/dpkg/" not in file and not _SERVICES.fullmatch(name) and not _DESKTOP.fullmatch(name)
    }

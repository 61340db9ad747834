"""Ubuntu workstations as people leave them, what people do to them, and what must hold on them throughout."""

from dataclasses import dataclass

from standins.ubuntu import HWE

# How each driver got there. The ISO itself brings only a kernel.
STATES = {
    "iso": "",
    "ubuntu-drivers": "install nvidia-driver-{driver} linux-modules-nvidia-{driver}-{flavour}",
    "ubuntu-drivers-gpgpu": "install nvidia-headless-no-dkms-{driver} linux-modules-nvidia-{driver}-{flavour}",
    "apt": "install nvidia-driver-{driver}",
    "nvidia-guide": "install cuda-drivers-{driver} libnvidia-gl-{driver}:i386 libnvidia-compute-{driver}:i386",
    "nvidia-cuda": "install cuda-12-9",
}
UPDATES = {
    "upgrade": "apt -y upgrade",
    "full-upgrade": "apt -y full-upgrade",
    "unattended-upgrades": "unattended-upgrade",
    "autoremove": "apt -y autoremove --purge",
}
_LOOK = r"""
kernel=$(next-kernel); echo "$kernel"
modinfo -k "$kernel" -F version nvidia 2>/dev/null || echo none
modinfo -k "$kernel" -F license nvidia 2>/dev/null || echo none
library=$(ldconfig -p | sed -n 's/.*libcuda.so.1 .*=> //p'); realpath "${library:-/none}" | sed 's/.*so[.]\|^.//'
extra=linux-modules-extra-$kernel
! apt-cache show "$extra" >/dev/null 2>&1 || dpkg-query -Wf '${Status}' "$extra" 2>/dev/null | grep -q 'ok installed' ||
    echo "no $extra"
dpkg --audit; apt-get -qq check 2>&1
dpkg-query -Wf '${db:Status-Abbrev} ${Package} ${Section}\n' | grep '^.i.*nvidia.*oldlibs' || true
"""


@dataclass(frozen=True)
class Boot:
    """What the next boot would have, as the host's own tools tell it."""

    kernel: str
    module: str
    flavour: str
    libraries: str
    # A kernel without its extra modules, a package that is broken, or one that is transitional.
    faults: tuple

    @property
    def works(self):
        return self.module == self.libraries != "none" and not self.faults


def next_boot(box):
    kernel, module, licence, libraries, *faults = box.sh(_LOOK).splitlines()
    return Boot(kernel, module, "open" if "GPL" in licence else "proprietary", libraries, tuple(faults))


def has_driver(box, version, kernel=None):
    boot = next_boot(box)
    assert boot.works and (boot.module, boot.kernel) == (version, kernel or boot.kernel), boot


def reboot(box):
    box.start_next_kernel()


def cuda_works(box):
    """Whether the libraries are those of the loaded module, and the running kernel is still installed."""
    running = box.sh("cat /proc/sys/kernel/osrelease")
    has_kernel = box.sh(f"ls /boot/vmlinuz-{running} /lib/modules/{running}/modules.dep | wc -l") == "2"
    return has_kernel and box.sh("cat /sys/module/nvidia/version || true") == next_boot(box).libraries


def update(box, *ways):
    """As a person or a timer does it."""
    commands = "; ".join(UPDATES[way] for way in ways or UPDATES)
    box.sh(f"export DEBIAN_FRONTEND=noninteractive; exec </dev/null; apt-get -qq update; {commands}")


def libraries(box):
    """The very files that a job has open. dpkg never rewrites one in place, so any reinstall shows."""
    return box.sh("stat -c '%n %i' /usr/lib/*-linux-gnu/*nvidia* /usr/lib/*-linux-gnu/libcuda.so.* | grep -v egl")


def driver_packages(box):
    """With its architecture, each package that has a driver's version."""
    listing = box.sh("dpkg-query -Wf '${db:Status-Abbrev} ${Package}:${Architecture} ${Version}\\n'").splitlines()
    rows = (line.split()[1:] for line in listing if line[1] == "i" and "nvidia" in line)
    helpers = ("nvidia-settings", "nvidia-modprobe", "nvidia-persistenced")
    return {
        name.removesuffix(":amd64"): version
        for name, version in rows
        if version[:3].isdigit() and not name.startswith(helpers)
    }


def workstation(lab, state, driver="580", hardware="gtx1080ti", flavour=HWE, system="24.04", month=1, **settings):
    """A desktop: every component, 32-bit libraries, recommended packages and unattended-upgrades."""
    box = lab.desktop(system, flavour, month, hardware, **{"tensorflow": False, **settings})
    if state.startswith("nvidia"):
        keyring = "/usr/share/keyrings/cuda-archive-keyring.gpg"
        url = f"{lab.mirror.url}/cuda/ubuntu{system.replace('.', '')}/x86_64/"
        box.write(keyring, lab.mirror.nvidia_key.binary)
        box.write("/etc/apt/sources.list.d/cuda.list", f"deb [signed-by={keyring}] {url} /\n")
        pin = "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 600\n"
        box.write("/etc/apt/preferences.d/cuda-repository-pin-600", pin)
        box.sh("apt-get -qq update")
    if STATES[state]:
        box.apt(STATES[state].format(driver=driver, flavour=flavour))
    reboot(box)
    box.fake_reboots()
    return box

"""The ordinary desktop as a host that really boots, with Debian's systemd and Docker, under systemd-nspawn."""

import fcntl
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from box import Box, wait_for
from dlbox.sandbox import image
from dlbox.sandbox.host import Sandbox

_DOCKER = "docker.io docker-cli docker-buildx"
PACKAGES = ("systemd-sysv", "dbus", "libpam-systemd", "socat", "busybox-static", "docker-registry", *_DOCKER.split())
PACKAGES += ("slurmd", "slurmctld", "slurm-client", "munge", "iproute2", "at", "task-spooler")
# Docker's debs are kept as a repository, so that a test can remove the engine and have dlbox install it.
KEEP_DEBS = f"""
mkdir -p /srv/debs; cd /srv/debs; apt-get download {_DOCKER}
for deb in *.deb; do
    dpkg-deb -f "$deb"; printf 'Filename: ./%s\\nSize: %s\\n' "$deb" "$(stat -c %s "$deb")"
    printf 'SHA256: %s\\n\\n' "$(sha256sum <"$deb" | cut -c -64)"
done >Packages
"""
# The stand-in archive has an OpenCL loader of its own, which would take Slurm's packages away with the real one.
FORGET_OPENCL = """
dpkg --purge --force-depends ocl-icd-libopencl1 libhwloc-plugins libxnvctrl0
sed -i '/^Depends:/s/, libhwloc-plugins[^,]*//; /^Depends:/s/ libhwloc-plugins[^,]*,//' /var/lib/dpkg/status
apt-get check
"""

# nspawn mounts the machine's sysfs over anything that it is asked to put there. The script then does what the kernel
# would: it loads the driver that the newest kernel has, and makes its device files.
_HARDWARE = """#!/bin/sh -e
simulated=/run/simulated-sys
for real in devices/system devices/virtual; do mkdir -p $simulated/$real; mount --bind /sys/$real $simulated/$real; done
mount -o remount,rw /sys; mount -o remount,bind,rw /sys
for top in bus class devices module firmware; do mkdir -p /sys/$top; mount --rbind $simulated/$top /sys/$top; done
ln -s $simulated/simulated /sys/simulated
mount -o remount,bind,ro /sys

kernel=$(next-kernel now)
echo "$kernel" >/run/osrelease; mount --bind /run/osrelease /proc/sys/kernel/osrelease
version=$(cat /etc/stuck-driver || modinfo -k "$kernel" -F version nvidia) || exit 0
mkdir -p /sys/module/nvidia /sys/bus/pci/drivers/nvidia
echo "$version" >/sys/module/nvidia/version
if modinfo -k "$kernel" -F license nvidia | grep -q GPL; then echo OE; else echo POE; fi >/sys/module/nvidia/taint
for card in $(grep -l ^0x03 /sys/bus/pci/devices/*/class); do
    ln -sfn /sys/bus/pci/drivers/nvidia "${card%/*}/driver"
done
install -m 666 /dev/null /dev/nvidia0
mknod -m 666 /dev/nvidiactl c 195 255
"""


_SLURM = """
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=gpu1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=gpu1 Default=YES State=UP
"""


def _units(mirror_port):
    early = "DefaultDependencies=no\nBefore=sysinit.target"
    screen = "ConditionPathExists=/dev/nvidia0"
    return {
        "hardware": (early, "Type=oneshot\nExecStart=/usr/local/sbin/test-hardware"),
        "login": ("", "ExecStart=/usr/sbin/sshd -D -f /etc/ssh/sandbox_config -o UsePAM=yes\nRuntimeDirectory=sshd"),
        "ssh-relay": ("", "ExecStart=socat UNIX-LISTEN:/run/relay/ssh,fork,unlink-early TCP:127.0.0.1:22,nodelay"),
        "mirror-relay": ("", f"ExecStart=socat TCP-LISTEN:{mirror_port},fork,nodelay UNIX-CONNECT:/run/relay/mirror"),
        "login-screen": (screen, "User=gdm\nStandardInput=file:/dev/nvidia0\nExecStart=/usr/lib/xorg/Xorg infinity"),
    }


def prepare(box, mirror):
    """Give a desktop that is not booted yet what it needs in order to boot here."""
    box.write("/usr/local/sbin/test-hardware", _HARDWARE, "755")
    for name, (unit, service) in _units(mirror.port).items():
        target = "sysinit" if name == "hardware" else "multi-user"
        text = f"[Unit]\n{unit}\n[Service]\n{service}\n[Install]\nWantedBy={target}.target\n"
        box.write(f"/etc/systemd/system/test-{name}.service", text)
        box.sh(f"systemctl enable test-{name}")
    # Docker can have no bridge and no overlay here. Tests write daemon.json as they please, so these are flags.
    flags = "--iptables=false --ip6tables=false --bridge=none --storage-driver=vfs"
    box.write("/etc/systemd/system/docker.service.d/test.conf", f'[Service]\nEnvironment="DOCKER_OPTS={flags}"\n')
    box.write("/etc/apt/sources.list.d/real-docker.list", "deb [trusted=yes] file:/srv/debs ./\n")
    box.sh("""
        systemctl mask ssh.service ssh.socket sshd-keygen.service apt-daily.timer apt-daily-upgrade.timer
        systemctl mask console-getty.service systemd-firstboot.service; systemctl disable docker-registry
        systemctl disable slurmd slurmctld munge atd
        rm /usr/sbin/policy-rc.d; apt-get -qq update
    """)


def _own_cgroups():
    """This process's place in the two hierarchies that systemd uses, where the machine has them."""
    places = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    unified = "/sys/fs/cgroup/unified" if Path("/sys/fs/cgroup/unified").is_dir() else "/sys/fs/cgroup"
    tops = {"": unified, "name=systemd": "/sys/fs/cgroup/systemd"}
    return [Path(top + places[name]) for name, top in tops.items() if name in places]


class BootedSandbox(Sandbox):
    def __init__(self, name, mirror, devices=()):
        super().__init__(name)
        self.mirror, self.devices = mirror, devices
        self.cgroups = [place / f"{image.state_dir().name}-{name}" for place in _own_cgroups()]

    def _boot(self, root, tied):
        (downloads := image.state_dir() / "downloads").mkdir(exist_ok=True)
        for cgroup in self.cgroups:
            cgroup.mkdir()
        enter = "".join(f"echo $$ >'{cgroup}/cgroup.procs'; " for cgroup in self.cgroups)
        launcher = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", Path(__file__).with_suffix(".sh")]
        launcher += [self.folder, root, downloads, self.name, str(self._assign_port())]
        launcher += [f"{self.mirror.address}:{self.mirror.port}", *(f"--bind={device}" for device in self.devices)]
        with (self.folder / "running").open("w") as lock, (self.folder / "boot.log").open("w") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                ["sh", "-ec", f'{enter}exec "$@"', "sh", *launcher],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        self.wait_until_up()

    def wait_until_up(self):
        def answers():
            assert self.running, f"this machine does not boot the host: {(self.folder / 'boot.log').read_text()}"
            return subprocess.run([*self.ssh_command(), "true"], capture_output=True).returncode == 0

        wait_for(answers, 90)

    def stop(self):
        super().stop()
        for top in filter(Path.exists, self.cgroups):
            wait_for(lambda top=top: not any(file.read_text() for file in top.rglob("cgroup.procs")))
            for folder in sorted((one for one in top.rglob("*") if one.is_dir()), reverse=True):
                folder.rmdir()
            top.rmdir()


def _is_first_process(pid):
    with suppress(OSError):
        return re.search(r"^NSpid:.*\t1$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)


class BootedBox(Box):
    namespaces = (*Box.namespaces, "--net", "--cgroup")

    @property
    def pid(self):
        """That of its systemd, as this machine numbers it."""
        assert self.sandbox.running
        members = next(self.sandbox.cgroups[0].glob("*/init.scope/cgroup.procs")).read_text().split()
        # Its children are there for a moment too, and may have lower numbers.
        return next(pid for pid in members if _is_first_process(pid))

    def wait_until_started(self):
        self.sh("systemctl is-system-running --wait || true")

    def restart(self, wait=True):
        """Reboot it, as a person would."""
        before = self.boot_id()
        self.sh("systemctl reboot --check-inhibitors=no --no-block")
        wait_for(lambda: self.boot_id() not in ("", before))
        if wait:
            self.wait_until_started()

    def boot_id(self):
        """Empty while it is down."""
        asked = [*self.sandbox.ssh_command(), "cat /proc/sys/kernel/random/boot_id"]
        return subprocess.run(asked, capture_output=True, text=True).stdout

    def run_container(self, name, options=""):
        """One that does nothing, from an image of busybox alone."""
        self.sh(f"""
            docker image inspect busybox >/dev/null 2>&1 || tar -cC /usr bin/busybox | docker import - busybox
            docker run -d --rm --network none --name {name} {options} busybox /bin/busybox sleep 900
        """)

    def reload_systemd(self):
        """systemd 257 puts its filter of devices back only when the next container starts."""
        self.sh("systemctl daemon-reload")
        self.start_another_container()

    def start_another_container(self):
        self.run_container("next")
        self.sh("docker rm -f next")

    def has_card(self, container):
        """No driver is behind the device file, so a container that is let through meets "No such device"."""
        said = self.sh(f"docker exec {container} /bin/busybox cat /dev/nvidiactl 2>&1 || true")
        assert "No such device" in said or "not permitted" in said, said
        return "No such device" in said

    def start_slurm(self):
        """A cluster of this one node, under another name than the host's."""
        self.write("/etc/slurm/slurm.conf", _SLURM.format(host=self.sh("hostname -s")))
        self.write("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n")
        # Both daemons fail to start while 127.0.0.1 is the only address.
        address = "[Service]\nExecStartPre=-+/usr/sbin/ip address add 127.0.0.2/8 dev lo\n"
        for name in ("slurmd", "slurmctld"):
            self.write(f"/etc/systemd/system/{name}.service.d/address.conf", address)
        self.sh("systemctl daemon-reload; systemctl enable --now munge slurmctld slurmd")
        wait_for(lambda: self.slurm_state() == "idle", 60)

    def slurm_state(self):
        return self.sh("sinfo --noheader --format '%T %E' | sed 's/ none$//'")

    def docker_pid(self):
        """Empty if the daemon is not running."""
        return self.sh("pgrep -x dockerd || true")

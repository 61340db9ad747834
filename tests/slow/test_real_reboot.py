"""
A QEMU machine that boots Debian's real kernel through UEFI, the signed shim and GRUB, with the real nouveau.
QEMU has no NVIDIA card, so the card is a simulated PCI tree, and the driver is a real module that does nothing.
"""

import base64
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from box import SshBox, wait_for
from standins import packages

pytestmark = pytest.mark.slow

OLD, NEW = "550.163.01", "550.170.02"
GRUB = 'GRUB_DEFAULT=0\nGRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_CMDLINE_LINUX="rw console=ttyS0 net.ifnames=0"\n'
# It stands on the other module, as the real nvidia_uvm does.
ON_TOP = """
#include <linux/module.h>
extern int nvidia_cards;
static int __init start(void) { return nvidia_cards; }
static void __exit end(void) {}
module_init(start);
module_exit(end);
MODULE_LICENSE("NVIDIA");
"""
MODULE = """
#include <linux/module.h>
int nvidia_cards;
EXPORT_SYMBOL(nvidia_cards);
static int __init start(void) { return 0; }
static void __exit end(void) {}
module_init(start);
module_exit(end);
MODULE_VERSION("%s");
MODULE_LICENSE("NVIDIA");
"""
# As on a real card, whichever module comes first takes it. nouveau is asked for by the display's PCI id.
START = """#!/bin/sh
ip link set eth0 up; ip address add 10.0.2.15/24 dev eth0
[ -d /sys/module/nouveau ] || modprobe nvidia-current
card=/simulated/bus/pci/devices/0000:01:00.0; rm -f $card/driver
for name in nvidia nouveau; do
    [ ! -d /sys/module/$name ] || { mkdir -p /run/$name; ln -sfT /run/$name $card/driver; }
done
mkdir /run/devices; ln -s "$(realpath $card)" /run/devices; mount --bind /run/devices /sys/bus/pci/devices
"""
SERVICE = """
[Unit]
After=systemd-udev-settle.service
Wants=systemd-udev-settle.service
[Service]
ExecStartPre=/usr/local/sbin/start
ExecStart=/usr/sbin/sshd -D -f /etc/ssh/sandbox_config -o ListenAddress=10.0.2.15
RuntimeDirectory=sshd
[Install]
WantedBy=multi-user.target
"""


# The real kernel under a newer name, with an initramfs that has no program to start.
NEWER_KERNEL = """
cp /boot/vmlinuz-{old} /boot/vmlinuz-{new}; cp /boot/config-{old} /boot/config-{new}
cp -al /lib/modules/{old} /lib/modules/{new}
mkdir /root/empty; cd /root/empty; cp --parents /etc/modprobe.d/dlbox-blacklist.conf .
find . | cpio --quiet -oH newc >/boot/initrd.img-{new}; update-grub
"""


def publish(lab, version, module, *others):
    """Debian's archive with a driver of that version, whose module is that file."""
    driver = packages.debian_driver(
        version, f"{version}-2", "nvidia-open-kernel-dkms", "nvidia-smi", "nvidia-current.ko", component="non-free"
    )
    for deb in driver:
        if deb.name == "nvidia-kernel-dkms":
            deb.files = dict.fromkeys(deb.files, module)
            deb.description = f"with module {hash(module)}"  # the mirror builds a package once for each control file
    names = {deb.name for deb in driver}
    rest = [deb for deb in packages.debian() if deb.name not in names and not deb.name.startswith("linux-")]
    lab.mirror.archive("qemu/debian", "trixie", [*driver, *rest, *others])


def make_disk(lab):
    box = lab.bare("gtx1080ti", "debian13", kernel=True)
    release = box.sh("ls /lib/modules")
    for folder, version in (("module", OLD), ("newer", NEW)):
        box.write(f"/root/{folder}/nvidia.c", MODULE % version)
    box.write("/root/module/nvidia_uvm.c", ON_TOP)
    box.write("/etc/default/grub", GRUB)
    box.write("/usr/local/sbin/start", START, "755")
    box.write("/etc/systemd/system/test.service", SERVICE)
    # Debian's real packages give the module its usual name in this way.
    rules = "alias pci:v00001234d00001111* nouveau\ninstall nvidia modprobe -i nvidia-current\n"
    box.write("/etc/modprobe.d/card.conf", rules)
    box.sh(f"""
        printf 'MODULES=list\\nBUSYBOX=n\\nCOMPRESSLEVEL=1\\n' >/etc/initramfs-tools/conf.d/small
        printf '%s\\n' virtio_pci virtio_blk virtio_net ext4 crc32c >>/etc/initramfs-tools/modules
        apt-get -qq update
        DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends install systemd-sysv iproute2 \
            linux-headers-amd64 make gcc grub2-common grub-efi-amd64-bin </dev/null
        cd /root/newer; echo obj-m := nvidia.o >Kbuild; make -C /lib/modules/{release}/build M=$PWD
        cd /root/module; echo obj-m := nvidia.o nvidia_uvm.o >Kbuild; make -C /lib/modules/{release}/build M=$PWD
        mkdir -p /boot/grub; cp -r /usr/lib/grub/x86_64-efi /boot/grub
        chmod -x /etc/grub.d/*; chmod +x /etc/grub.d/00_header /etc/grub.d/10_linux
        apt-get download shim-signed grub-efi-amd64-signed; for deb in *.deb; do dpkg -x $deb signed; done
        systemctl enable test.service; systemctl mask ssh.service ssh.socket apt-daily.timer apt-daily-upgrade.timer
        update-initramfs -u
        echo '{lab.mirror.distro_key.armoured.decode()}' >/etc/apt/trusted.gpg.d/standin.asc
        echo 'deb http://10.0.2.100/qemu/debian trixie main' >/etc/apt/sources.list
        rm -f /etc/apt/apt.conf.d/99mmdebstrap /var/lib/apt/lists/*_*; apt-get clean
    """)
    made = box.sandbox.folder / "upper/root/module"
    publish(lab, OLD, (made / "nvidia.ko").read_bytes())

    boot = lab.folder / "esp/EFI/BOOT"
    for folder in (boot, boot.with_name("debian")):
        folder.mkdir(parents=True)
    shutil.copy(made / "signed/usr/lib/shim/shimx64.efi.signed", boot / "BOOTX64.EFI")
    shutil.copy(made / "signed/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed", boot / "grubx64.efi")
    # Until the guest has written a menu of its own, its one kernel is started directly.
    (boot.with_name("debian") / "grub.cfg").write_text(
        "search --label root --set=root\n"
        "if [ -e /boot/grub/grub.cfg ]; then set prefix=($root)/boot/grub; configfile $prefix/grub.cfg; fi\n"
        f"linux /boot/vmlinuz-{release} root=LABEL=root rw console=ttyS0 net.ifnames=0\n"
        f"initrd /boot/initrd.img-{release}\nboot\n"
    )
    box.sh("tar -C / -cf /var/tmp/root.tar --one-file-system --exclude=./var/tmp/root.tar .")
    root = lab.folder / "root"
    root.mkdir()
    subprocess.run(
        ["tar", "-xf", box.sandbox.folder / "upper/var/tmp/root.tar", "--numeric-owner", "-C", root], check=True
    )
    shutil.copytree(box.sandbox.folder / "sys", root / "simulated", symlinks=True)
    subprocess.run(["mke2fs", "-qt", "ext4", "-L", "root", "-d", root, lab.folder / "disk.img", "14G"], check=True)
    shutil.rmtree(root)
    return box


@contextmanager
def machine(lab, box, variables):
    """It takes over the sandbox host's keys and its port."""
    box.sandbox.stop()
    shutil.copy(f"/usr/share/OVMF/{variables}", lab.folder / "vars.fd")
    relay = lab.folder / "relay"
    relay.write_text(f"#!/bin/sh\nexec socat - TCP:{lab.mirror.address}:{lab.mirror.port}\n")
    relay.chmod(0o755)
    to_mirror = f"guestfwd=tcp:10.0.2.100:80-cmd:{relay}"
    arguments = f"""
        qemu-system-x86_64 -machine q35,smm=on -accel tcg -m 2048 -display none -serial file:console.log
        -global driver=cfi.pflash01,property=secure,value=on
        -drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.secboot.fd
        -drive if=pflash,format=raw,file=vars.fd
        -drive if=none,id=esp,format=raw,readonly=on,file=fat:esp -device virtio-blk-pci,drive=esp,bootindex=1
        -drive if=none,id=root,format=raw,cache=unsafe,snapshot=on,file=disk.img
        -device virtio-blk-pci,drive=root,bootindex=2
        -nic user,model=virtio-net-pci,hostfwd=tcp:127.0.0.1:{box.sandbox.port}-:22,{to_mirror}
    """
    guest = SshBox(box.sandbox, {"ssh_config_file": str(box.sandbox.folder / "ssh_config")})
    guest.data |= {"ssh_known_hosts_file": str(box.sandbox.folder / "known_hosts"), "dlbox_reboot": True}
    guest.data |= {"dlbox_cuda_repo": False, "dlbox_cudnn": False, "dlbox_tensorflow": False, "dlbox_read_timeout": 300}
    guest.name = box.sandbox.name

    def answers():
        assert qemu.poll() is None
        try:
            with socket.create_connection(("127.0.0.1", box.sandbox.port), timeout=3) as connection:
                return connection.recv(4) == b"SSH-"
        except OSError:
            return False

    with subprocess.Popen(arguments.split(), cwd=lab.folder, stdin=subprocess.DEVNULL) as qemu:
        try:
            wait_for(answers, 400)
            yield guest
        finally:
            qemu.kill()


def test_a_real_kernel_gets_its_driver_by_one_reboot_and_the_next_by_none(lab):
    box = make_disk(lab)
    boot_id, loaded = "cat /proc/sys/kernel/random/boot_id", "cut -d' ' -f1 /proc/modules | grep -xE 'nouveau|nvidia'"

    with machine(lab, box, "OVMF_VARS_4M.ms.fd") as guest:
        before = guest.sh(f"{boot_id}; {loaded}; dpkg -l")
        run = lab.deploy(guest)
        assert run.status == 1 and "refused. Secure Boot is on" in run.log and "Enroll MOK" in run.log, run.log
        assert guest.sh(f"{boot_id}; {loaded}; dpkg -l") == before and guest.sh(loaded) == "nouveau"
        assert "Key was rejected" in guest.sh("insmod /root/module/nvidia.ko 2>&1 || true")

    with machine(lab, box, "OVMF_VARS_4M.fd") as guest:
        first = guest.sh(boot_id)
        assert guest.sh(loaded) == "nouveau"
        run = lab.deploy(guest)
        print(run.log)
        assert guest.sh(loaded) == "nvidia" and guest.sh(boot_id) != first
        # It went on to try CUDA, which a card that is not there must not pass.
        assert guest.changes()[-3:] == ["reboot", "remove /var/lib/dlbox/rebooted", "drop the venvs that were prepared"]
        assert run.status == 1 and "CUDA does not start for lab" in run.log and "Stopped at   benchmark" in run.log
        assert lab.deploy(guest, playbook="reboot").ok().changed == []

        # A real kernel unloads the modules and loads another version, and refuses one that is damaged.
        running, version = guest.sh(boot_id), "cat /sys/module/nvidia/version"
        guest.sh("insmod /root/module/nvidia_uvm.ko")
        guest.data |= {"dlbox_reboot": False, "dlbox_driver_updates": True}
        module = base64.b64decode(guest.sh("base64 /root/newer/nvidia.ko"))
        # A kernel with versioned symbols ignores the release in a module's vermagic, but not the options after it.
        assert b" mod_unload " in module
        publish(lab, NEW, module.replace(b" mod_unload ", b" mod_reload "))
        run = lab.deploy(guest, playbook="driver")
        assert run.status == 1 and f"the module of driver {NEW} does not load" in run.log, run.log
        assert guest.sh(version) == OLD and guest.packages()["libcuda1"] == f"{OLD}-2"

        guest.sh("insmod /root/module/nvidia_uvm.ko; rm -r /var/cache/dlbox/apt")
        publish(lab, NEW, module)
        lab.deploy(guest, playbook="driver").ok()
        assert guest.sh(version) == NEW and guest.sh(boot_id) == running

        # A kernel that panics is booted once, and the old one follows by itself.
        old, release = guest.sh("uname -r"), "6.99.0-amd64"
        guest.sh(NEWER_KERNEL.format(old=old, new=release))
        guest.data["dlbox_reboot"] = True
        run = lab.deploy(guest, playbook="reboot")
        assert run.status == 1 and f"Kernel {release} had one boot and did not pass" in run.log, run.log
        assert "Kernel panic" in (lab.folder / "console.log").read_text(errors="replace")
        assert guest.sh(boot_id) != running and guest.sh(f"uname -r; {version}").split() == [old, NEW]
        assert f"gnulinux-{old}-advanced" in guest.sh("grep 'set default=' /boot/grub/grub.cfg")

"""The data drive, on loop devices that these tests make."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from box import SshBox, wait_for

DISK = "/dev/disk/by-id/test-disk"


@pytest.fixture
def box(lab):
    """A sandbox host's root may not mount, so this one is reached through a second sshd that may."""
    started = lab.clone(lab.bare("no-gpu"), layers=[lab.layer("disks", ("fdisk", "e2fsprogs"))])
    plain = SshBox(started.sandbox, started.data)
    (lab.folder / "disk").write_bytes(b"")
    os.truncate(lab.folder / "disk", 64 << 20)
    loop = subprocess.check_output(["losetup", "-fP", "--show", lab.folder / "disk"], text=True).strip()
    pid, stop = (plain.sandbox.folder / "pid").read_text().strip(), threading.Event()

    def udev():
        while not stop.wait(0.02):
            for number in Path("/sys/block", loop[5:]).glob("**/dev"):
                node = Path(f"/proc/{pid}/root/dev/{number.parent.name}")
                with suppress(OSError):
                    device = os.makedev(*map(int, number.read_text().split(":")))
                    if node.exists() and node.stat().st_rdev != device:
                        node.unlink()
                    os.mknod(node, 0o60600, device)

    thread = threading.Thread(target=udev)
    thread.start()
    try:
        plain.sh(f"mkdir -p /dev/disk/by-id; ln -s {loop} {DISK}; pkill -xo sshd")
        plain.mount("-t", "sysfs", "-o", "ro", "none", "/sys")
        sshd = ["/usr/sbin/sshd", "-f", "/etc/ssh/sandbox_config", "-p", str(plain.sandbox.port)]
        subprocess.run(["nsenter", "--target", pid, "--mount", "--pid", "--uts", *sshd], check=True)
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", plain.sandbox.port)) == 0)
        plain.data["dlbox_data_drive"], plain.image = DISK, lab.folder / "disk"
        yield plain
    finally:
        stop.set()
        thread.join()
        plain.sandbox.stop()
        subprocess.run(["losetup", "-d", loop], check=True)


def refuses(lab, box, **settings):
    """As `lab.refused`, and no byte of the drive changes either."""
    box.sh("sync")
    before = box.image.read_bytes()
    log = lab.refused(box, playbook="data_drive", **settings)
    box.sh("sync")
    assert box.image.read_bytes() == before
    return log


def test_only_a_blank_disk_is_formatted(lab, box):
    zero = f"dd if=/dev/zero of={DISK} bs=1M count=64 status=none"
    assert "a stable name" in refuses(lab, box, data_drive="/dev/sdb")
    assert "no such disk" in refuses(lab, box, data_drive=f"{DISK}2")
    box.sh(f"mkswap {DISK}")
    assert "it holds swap on /dev/loop" in refuses(lab, box, data_drive=DISK)
    box.sh(f"{zero}; echo 'label: gpt' | sfdisk {DISK}")
    assert "is not blank" in refuses(lab, box)
    box.sh(f"{zero}; echo ciphertext | dd of={DISK} bs=1M seek=2 status=none")
    assert "data of no known kind" in refuses(lab, box)
    box.sh(f"{zero}; mkdir /data; touch /data/results; printf '# mine' >/etc/fstab; chmod 600 /etc/fstab")
    assert "/data is not empty" in refuses(lab, box)

    box.sh("rm /data/results")
    lab.converge(box, playbook="data_drive")
    mounted = box.host.mount_point("/data")
    uuid = box.sh(f"blkid -p -o value -s UUID {mounted.device}")
    assert mounted.filesystem == "ext4" and mounted.device.endswith("p1")
    assert box.host.file("/etc/fstab").mode == 0o600
    assert box.sh("cat /etc/fstab").startswith(f"# mine\nUUID={uuid} /data ext4 defaults,nofail")
    box.host.check_output("echo week >/data/results")

    # The disk moves to a new machine, with its filesystem.
    assert "in use on /data" in lab.refused(box, playbook="data_drive", data_mount="/other")
    box.sh("umount /data; rm /etc/fstab")
    lab.converge(box, playbook="data_drive")
    assert box.host.file("/other/results").content_string == "week\n"

    # Someone lists it in their own way, and reaches it through a link.
    for source in ("LABEL=data", mounted.device):
        box.sh(f"umount /other; ln -sfT other /link; echo '{source} /other/ ext4 defaults 0 2' >/etc/fstab")
        lab.converge(box, playbook="data_drive", data_mount="/link")
        assert box.sh("cat /link/results; wc -l </etc/fstab") == "week\n1"


def test_the_next_boot_mounts_the_drive_there_and_nowhere_else(lab, box):
    # The kernel would otherwise finish the formatting, some seconds after the mount.
    box.sh(f"mkfs.ext4 -qL scratch -E lazy_itable_init=0,lazy_journal_init=0 {DISK}; mkdir /data; mount {DISK} /data")
    box.write("/etc/fstab", "UUID=0ld-d15k /data ext4 defaults 0 2\n")
    assert "already mounts UUID=0ld-d15k on /data" in refuses(lab, box)
    box.sh("umount /data")
    box.write("/etc/fstab", 'LABEL="scratch" /mnt/My\\040Scratch ext4 defaults 0 2\n')
    assert "mounts the data drive on /mnt/My Scratch" in refuses(lab, box)
    box.write("/etc/fstab", "LABEL=scratch /data ext4 noauto 0 2\n")
    assert "a boot would not mount it" in refuses(lab, box)

    box.sh("rmdir /data; : >/etc/fstab; mkdir '/mnt/Big Disk'; ln -s '/mnt/Big Disk' /data")
    lab.converge(box, playbook="data_drive")
    assert box.sh("findmnt --fstab -no TARGET; umount /data; mount -a; findmnt -no LABEL -T /data/") == (
        "/mnt/Big Disk\nscratch"
    )

"""When dlbox reboots, and when it must not, on the desktop that really boots."""

from standins.ubuntu import UBUNTU_KERNEL


def test_a_reboot_is_safe_confirmed_and_never_repeated(lab):
    box = lab.booted("x99-4x1080")
    box.install_card()
    box.sysfs("module/nvidia/version", "580.65.06")
    first_boot = box.boot_id()
    assert "No CUDA program can start" in lab.refused(box, reboot=False)
    box.start_job()
    assert "The reboot is put off, since a GPU is in use by train" in lab.refused(box, reboot=True)
    box.sh("pkill train; touch /boot/vmlinuz-6.5.0-1-generic; echo 'GRUB_DEFAULT=\"1>2\"' >/etc/default/grub")
    assert "kernel 6.5.0-1-generic has no NVIDIA module" in lab.refused(box)
    assert "reboot" not in box.changes() and box.boot_id() == first_boot

    box.write("/etc/default/grub", f"GRUB_DEFAULT='Advanced>Ubuntu, with Linux {UBUNTU_KERNEL}'\r\n")
    box.write("/etc/stuck-driver", "580.65.06")
    run = lab.deploy(box)
    assert run.status == 1 and "dlbox has already rebooted it for this" in run.log and box.boot_id() != first_boot
    assert "dlbox has already rebooted it for this" in lab.refused(box)

    box.sh("rm /var/lib/dlbox/rebooted /etc/stuck-driver")
    log = lab.deploy(box).ok().log
    assert "it is back" in log and "Benchmark    verified" in log, log
    assert lab.deploy(box).ok().changed == [] and box.changes().count("reboot") == 2

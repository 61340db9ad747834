"""When dlbox reboots, and when it must not. The sandbox only acts a reboot; tests/slow has a real one."""

from lab import rebooting
from standins.ubuntu import UBUNTU_KERNEL


def test_a_reboot_is_safe_confirmed_and_never_repeated(lab):
    box = lab.provisioned("ubuntu", "x99-4x1080")
    box.install_card()
    box.sh("rm /opt/dlbox/tensorflow")  # the stand-in cannot train
    box.data["dlbox_tensorflow"] = False
    box.boot("580.65.06")
    assert "it is this controller" in lab.deploy(box, reboot=True).ok().log

    box.fake_reboots()
    lab.deploy(box, reboot=False).ok()
    box.start_job()
    assert "The reboot is deferred: a GPU is in use by train" in lab.deploy(box, reboot=True).ok().log
    box.sh("pkill train; touch /boot/vmlinuz-6.5.0-1-generic; echo 'GRUB_DEFAULT=\"1>2\"' >/etc/default/grub")
    assert "kernel 6.5.0-1-generic has no NVIDIA module" in lab.refused(box)
    assert "reboot" not in box.changes()

    box.write("/etc/default/grub", f"GRUB_DEFAULT='Advanced>Ubuntu, with Linux {UBUNTU_KERNEL}'\r\n")
    status, log = rebooting(lab, box, lambda: box.boot("580.65.06"))
    assert status == 1 and "dlbox has already rebooted it for this" in log
    assert "dlbox has already rebooted it for this" in lab.refused(box)

    box.sh("rm /var/lib/dlbox/rebooted")
    status, log = rebooting(lab, box, lambda: box.boot("580.142"))
    assert status == 0 and "it is back" in log and "Benchmark    verified" in log, log
    assert lab.deploy(box).ok().changed == [] and box.changes().count("reboot") == 2

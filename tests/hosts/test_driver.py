"""The driver step."""

import pytest

from standins import packages
from standins.build import library_files, tar
from standins.packages import DEBIAN_KERNEL
from standins.ubuntu import kernel
from workstation import cuda_works, driver_packages


@pytest.fixture
def ubuntu_535(lab):
    """A host where someone installed Ubuntu's 535 by hand."""
    box = lab.host("ubuntu", "rtx4090", month=1, tensorflow=False, reboot=True)
    box.apt("install nvidia-driver-535 linux-headers-generic")
    box.start_next_kernel()
    box.fake_reboots()
    return box


def test_a_working_driver_is_adopted_then_switched_by_branch_flavour_and_source(lab, ubuntu_535):
    box, before = ubuntu_535, driver_packages(ubuntu_535)
    assert "Reboot" not in lab.converge(box, playbook="driver").log
    assert driver_packages(box) == before

    lab.converge(box, playbook="driver", driver=580, driver_module="proprietary")
    assert len(box.reboots) == 1 and cuda_works(box)
    assert not [name for name in driver_packages(box) if "535" in name]
    assert box.loaded("libcuda.so.1") == "580.126.09"
    transactions = box.sh("cat /var/log/apt/history.log").split("\n\n")
    assert "nvidia-driver-535" in transactions[-1] and "nvidia-driver-580" in transactions[-1]

    assert "Reboot" in lab.converge(box, playbook="driver", driver_module="open").log and cuda_works(box)
    assert box.sh(f"modinfo -k {kernel(1)} -F license nvidia") == "Dual MIT/GPL"
    assert "nvidia-driver-580" not in box.packages()

    # NVIDIA's names carry no branch here, and 620 is on offer under the same ones.
    lab.mirror.go_to(2)
    lab.converge(box, playbook="driver", driver=610)
    box.apt("dist-upgrade")
    assert set(driver_packages(box).values()) == {"610.43.02-1ubuntu1"}
    assert box.sh(f"modinfo -k {kernel(1)} -F version nvidia") == "610.43.02"

    lab.converge(box, playbook="driver", driver=595)
    assert box.loaded("libcuda.so.1") == "595.58.03"
    assert "610.43.02-1ubuntu1" not in driver_packages(box).values()


def test_the_pin_holds_every_package_of_the_driver_and_nothing_else(lab, ubuntu_535):
    box = ubuntu_535
    lab.converge(box, playbook="driver")
    before = driver_packages(box)
    box.apt("install tmux")
    lab.mirror.go_to(2)
    box.sh("apt-get -qq update")
    box.apt("dist-upgrade")
    assert driver_packages(box) == before
    assert box.packages()["tmux"].endswith(".2") and box.packages()["nvidia-prime"].endswith(".2")


def test_what_cannot_be_done_safely_is_refused(lab, ubuntu_535):
    box = ubuntu_535
    assert "No driver on offer" in lab.refused(box, playbook="driver", driver=550)

    box.secure_boot()
    assert "mokutil --import" in lab.refused(box, playbook="driver", driver=610)

    box.start_job()
    assert "a GPU is in use by train (" in lab.deferred(box, playbook="driver", driver=580)
    box.sh("pkill train")

    app = packages.Deb("simulator", "1", depends="libnvidia-compute-535")
    box.write("/tmp/app.deb", app.build())
    box.sh("dpkg -i /tmp/app.deb")
    before = box.packages()
    run = lab.deploy(box, playbook="driver", driver=580)
    assert run.status == 1 and "apt would also remove simulator" in run.log
    assert box.packages() == before

    # A job that starts while the old packages are being saved.
    job = "pgrep train || setsid /tmp/train 900 </dev/nvidia0 >/dev/null 2>&1 &"
    box.write("/usr/local/bin/sync", f'#!/bin/sh\ncase "$*" in *packages.before*)\n{job}\nsleep 0.3\nesac', "755")
    box.sh("dpkg -r simulator")
    assert "a GPU is in use by" in lab.deploy(box, playbook="driver", driver=580).log
    assert box.loaded("libcuda.so.1") == "535.309.01"

    box.sh("rm /usr/local/bin/sync; pkill train")
    lab.converge(box, playbook="driver", driver=580)  # pre-signed, so Secure Boot is no obstacle
    assert box.loaded("libcuda.so.1") == "580.126.09"


def test_a_driver_that_no_package_owns_is_never_overlaid(lab):
    box = lab.host("debian", "rtx4090", tensorflow=False)
    box.write("/tmp/run.tgz", tar(library_files(packages.LIB, "libcuda", 1, "560.35.03")))
    box.sh("tar -xf /tmp/run.tgz -C / --keep-directory-symlink; ldconfig; touch /usr/bin/nvidia-uninstall")
    assert "nvidia-uninstall" in lab.refused(box, playbook="driver")  # it has no module

    box.boot("560.35.03")
    before = box.disk()
    assert "no package owns it" in lab.deploy(box, playbook="driver").ok().log
    assert box.disk() == before
    assert "nvidia-uninstall" in lab.refused(box, playbook="driver", driver=595)

    # Debian's toolkit depends on Debian's libcuda1.
    run = lab.deploy(box, playbook="toolkit", driver=None)
    assert run.status == 1 and "over driver 560.35.03" in run.log
    assert box.loaded("libcuda.so.1") == "560.35.03"


def test_a_failed_build_keeps_nouveau_and_the_next_run_heals(lab):
    box = lab.host("debian", "rtx4090", tensorflow=False)
    box.sh("touch /etc/dkms-fails")
    run = lab.deploy(box, playbook="driver")
    assert run.status == 1
    assert "error: this kernel is too new" in run.log and "/var/log/dlbox/driver.log" in run.log
    assert not box.host.file("/etc/modprobe.d/dlbox-blacklist.conf").exists

    box.sh(f"rm /etc/dkms-fails; cp /boot/initrd.img-{DEBIAN_KERNEL} /root/old-initrd")
    assert "NovaCore still holds the cards" in lab.converge(box, playbook="driver").log
    assert box.sh(f"modinfo -k {DEBIAN_KERNEL} -F version nvidia-current") == "550.163.01"

    # As if a run had stopped between writing the blacklist and rebuilding the initramfs.
    box.sh(f"cp /root/old-initrd /boot/initrd.img-{DEBIAN_KERNEL}")
    lab.converge(box, playbook="driver")
    assert "dlbox-blacklist.conf" in box.sh(f"lsinitramfs /boot/initrd.img-{DEBIAN_KERNEL}")


def test_debians_driver_gives_way_to_nvidias_of_the_same_names(lab):
    box = lab.host("debian", "rtx4090", tensorflow=False)
    lab.deploy(box, playbook="driver").ok()
    lab.converge(box, playbook="driver", driver=595)
    assert set(driver_packages(box).values()) == {"595.58.03-1"}
    assert box.sh(f"modinfo -k {DEBIAN_KERNEL} -F license nvidia") == "Dual MIT/GPL"

"""An Ubuntu workstation's life: the first deploy, the months between runs, and taking their updates."""

import pytest

from installed import command
from standins import ubuntu
from standins.mirror import days_since
from standins.ubuntu import HWE, kernel
from workstation import driver_packages, has_driver, libraries, next_boot, reboot, update, workstation

pytestmark = [pytest.mark.matrix, pytest.mark.long]

PIN = "/etc/apt/preferences.d/dlbox-driver"


def pinned_by_the_first_release(lab, state="ubuntu-drivers", driver="580", **options):
    box = workstation(lab, state, driver, **options)
    lab.deploy(box, playbook="driver", release=lab.first_release).ok()
    assert "Pin-Priority: 1001" in box.sh(f"cat {PIN}")
    return box


def test_the_first_deploy_on_a_host_that_is_a_kernel_behind(lab):
    box = workstation(lab, "iso")
    lab.mirror.go_to(2)
    run = lab.converge(box)
    has_driver(box, "580.142", kernel(2, HWE))
    assert "dkms" not in box.packages()
    assert "driver 580.142 (19 packages) and any kernel that has no module" in run.log.partition("Frozen")[2]


def test_a_month_passes_under_a_job_and_then_its_updates_are_taken(lab):
    box = workstation(lab, "ubuntu-drivers")
    box.apt(f"install tmux linux-modules-iwlwifi-{HWE}")
    packages, before = driver_packages(box), libraries(box)
    lab.converge(box, playbook="driver")
    assert "update-held" not in lab.doctor(box)
    box.start_job()

    lab.mirror.go_to(2)
    found = [one["message"] for one in lab.findings(box) if one["code"] == "update-held"]
    assert found == [
        f"The freeze holds back driver 580.142; the host has 580.126.09. It has waited {days_since(2)} days.",
        f"The freeze holds back kernel {kernel(2, HWE)}; the host has {kernel(1, HWE)}. "
        f"It has waited {days_since(2)} days.",
    ]
    update(box, "unattended-upgrades")
    assert box.packages()["tmux"].endswith(".2") and box.packages()["libxnvctrl0"].endswith(".2")
    update(box)
    has_driver(box, "580.126.09", kernel(1, HWE))
    assert (driver_packages(box), libraries(box)) == (packages, before)
    assert lab.deploy(box, playbook="driver").ok().changed == []
    assert "holds back driver 580.142" in command("dlbox", "report", lab.inventory(box), "--json").stdout
    assert "deferred. The driver must change to 580.142" in lab.deferred(box, playbook="driver", driver_updates=True)

    box.sh("pkill train; apt-get clean")
    assert f"install driver 580.142 (proprietary, pre-signed) with kernel {kernel(2, HWE)}" in (
        lab.converge(box, playbook="driver", reboot=True).log
    )
    has_driver(box, "580.142", kernel(2, HWE))
    assert "dkms" not in box.packages() and "libnvidia-gl-580:i386" in driver_packages(box)
    assert f"linux-modules-iwlwifi-{kernel(2, HWE)}" in box.packages()
    assert "update-held" not in lab.doctor(box)

    # The archive has dropped the old driver, and the copies that were kept bring it back.
    box.sh(f"rm {PIN}; dpkg --force-depends -i /var/backups/dlbox/*/var/cache/apt/archives/*.deb")
    assert box.loaded("libcuda.so.1") == box.sh(f"modinfo -k {kernel(1, HWE)} -F version nvidia") == "580.126.09"


def test_an_exact_version_moves_the_kernel_too(lab):
    box = pinned_by_the_first_release(lab)
    lab.mirror.go_to(2)
    lab.converge(box, playbook="driver", driver="580.142", reboot=True)
    has_driver(box, "580.142", kernel(2, HWE))


def test_the_first_releases_pin_is_replaced_and_no_package_changes(lab):
    box = pinned_by_the_first_release(lab)
    lab.mirror.go_to(2)
    before = box.sh("dpkg -l; apt-mark showauto")
    assert "driver-unpinned" in lab.doctor(box)
    lab.converge(box, playbook="driver")
    assert box.sh("dpkg -l; apt-mark showauto") == before
    update(box)
    has_driver(box, "580.126.09", kernel(1, HWE))


def test_a_host_that_an_update_broke_is_mended(lab):
    box = pinned_by_the_first_release(lab)
    lab.mirror.go_to(2)
    update(box, "unattended-upgrades")
    assert (next_boot(box).kernel, next_boot(box).module) == (kernel(2, HWE), "none")
    assert "next-boot-no-driver" in lab.doctor(box)
    lab.converge(box, playbook="driver", reboot=True)
    has_driver(box, "580.142", kernel(2, HWE))


@pytest.mark.parametrize("driver", ["580", "535"])
def test_dlbox_upgrade_alone_upgrades_the_rest(lab, driver):
    box = pinned_by_the_first_release(lab, driver=driver)
    box.apt("install tmux")
    before = driver_packages(box), next_boot(box)
    lab.mirror.go_to(2)
    box.start_job()
    lab.deploy(box, playbook="base_packages", upgrade=True).ok()
    assert box.packages()["tmux"].endswith(".2") and "dkms" not in box.packages()
    assert (driver_packages(box), next_boot(box)) == before


@pytest.mark.parametrize(
    ("state", "driver", "version"), [("apt", "535", "535.309.01"), ("ubuntu-drivers", "570", "570.211.01")]
)
def test_a_retired_branch_stays_until_its_successor_is_asked_for(lab, state, driver, version):
    box = workstation(lab, state, driver)
    lab.deploy(box, playbook="driver").ok()
    before = libraries(box)
    lab.mirror.go_to(2)
    update(box)
    # With DKMS the kernel's fixes go on arriving.
    has_driver(box, version, kernel(2 if state == "apt" else 1, HWE))
    assert libraries(box) == before
    assert f"{driver}, in favour of 580" in lab.doctor(box)["driver-retired"]["message"]

    lab.converge(box, playbook="driver", driver_updates=True, reboot=True)
    has_driver(box, "580.142", kernel(2, HWE))
    assert ("nvidia-dkms-580" in box.packages()) == (state == "apt")
    assert {version.partition("-")[0] for version in driver_packages(box).values()} == {"580.142"}


def test_a_branch_that_only_nvidia_still_has(lab):
    box = workstation(lab, "iso", month=2)
    assert "Ubuntu has retired 535 in favour of 580" in lab.refused(box, playbook="driver", driver=535)
    lab.converge(box, playbook="driver", driver=570)
    update(box)
    has_driver(box, "570.211.01")
    assert set(driver_packages(box).values()) == {"570.211.01-0ubuntu1"}


def test_a_switch_keeps_the_32_bit_libraries(lab):
    box = workstation(lab, "ubuntu-drivers", hardware="rtx4090")
    before = {name.replace("580", "595") for name in driver_packages(box) if ":i386" in name}
    lab.mirror.go_to(2)
    lab.converge(box, playbook="driver", driver=595, reboot=True)
    update(box, "autoremove")
    has_driver(box, "595.58.03", kernel(2, HWE))
    assert len(before) == 5 and {name for name in driver_packages(box) if ":i386" in name} == before


def test_a_toolkit_outlives_the_bundle_that_brought_it(lab):
    box = workstation(lab, "nvidia-cuda")
    # The bundle's driver is too new for this card, so its module does not load.
    box.write("/etc/module-fails", "610.43.02\n")
    reboot(box)
    lab.converge(box)
    update(box)
    has_driver(box, "580.126.09")
    assert "release 12.9" in box.host.check_output("/usr/local/cuda/bin/nvcc")


def test_openmpi_is_no_driver(lab):
    box = lab.provisioned()
    lab.deploy(box, packages=["openmpi-bin"]).ok()
    assert box.host.package("openmpi-bin").is_installed
    assert lab.doctor(box).keys() == {"not-verified"}


def test_a_driver_that_someone_else_looks_after(lab):
    box = workstation(lab, "nvidia-guide", "570", hardware="rtx4090", driver_source="distro")
    theirs = "find /etc/apt /etc/modprobe.d /boot -type f -exec md5sum {} + | sort; dpkg -l | grep nvidia"
    before = box.sh(theirs)
    run = lab.converge(box, driver=False)
    assert box.sh(theirs) == before and "Frozen" not in run.log
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.8"
    assert lab.doctor(box).keys() == {"not-verified", "driver-unsupported"}
    assert "it needs driver 580 or newer, not 570" in lab.refused(box, cuda="13.0")

    # dlbox's own freeze would stand in that person's way.
    box = lab.provisioned()
    lab.converge(box, driver="no")
    assert not box.host.file(PIN).exists
    assert "no NVIDIA driver is installed" in lab.refused(lab.host("ubuntu", driver=False))


def test_mint_is_its_base_and_pop_os_is_refused_by_every_command(lab):
    box = lab.host("ubuntu", tensorflow=False)
    release = 'NAME="{}"\nID={}\nID_LIKE="ubuntu debian"\nVERSION_ID="{}"\nVERSION_CODENAME={}\nUBUNTU_CODENAME=noble\n'
    box.write("/usr/lib/os-release", release.format("Pop!_OS", "pop", "24.04", "noble"))
    assert "This is Pop!_OS" in lab.refused(box)
    found = lab.doctor(box)
    assert (
        found.keys() == {"deploy-blocked", "driver-missing", "not-managed"}
        and "This is Pop!_OS" in found["deploy-blocked"]["message"]
    )
    for name in ("plan", "bench", "report"):
        run = command("dlbox", name, lab.inventory(box), "--json")
        assert run.status == 1 and "This is Pop!_OS" in run.stdout

    box.write("/usr/lib/os-release", release.format("Linux Mint", "linuxmint", "22.2", "zara"))
    lab.deploy(box).ok()
    lab.mirror.go_to(3)
    update(box, "full-upgrade")
    has_driver(box, "580.142", ubuntu.kernel(2))
    assert box.loaded("libcudnn.so.9") == "9.10.2"


def test_a_pending_reboot_shows_in_the_report(lab):
    def pending():
        return command("dlbox", "report", lab.inventory(box), "--json").json["hosts"][box.name]["reboot_pending"]

    box = workstation(lab, "apt")
    lab.deploy(box, playbook="driver").ok()
    assert pending() is False
    box.sh("touch /run/reboot-required")
    assert pending() is True
    box.sh("rm /run/reboot-required")
    lab.mirror.go_to(2)
    update(box, "upgrade")
    assert pending() is True
    reboot(box)
    assert pending() is False

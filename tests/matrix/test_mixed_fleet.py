"""A lab as it is: machines that are built by hand, owned by a vendor, only watched, or given only a driver."""

import pytest

from installed import command
from standins.build import Deb
from standins.ubuntu import HWE, kernel
from workstation import driver_packages, has_driver, next_boot, workstation

pytestmark = pytest.mark.matrix
DGX_RELEASE = 'DGX_NAME="DGX Station"\nDGX_SWBUILD_VERSION="7.2.3"\nDGX_SERIAL_NUMBER="SERIAL0000"\n'
APT = "cd /etc/apt; grep -r . sources.list.d preferences.d apt.conf.d"


def serious(host):
    return {one["code"] for one in host["findings"] if one["severity"] != "info"}


def test_from_the_first_survey_to_a_converged_second_run(lab):
    by_hand, watched = (workstation(lab, "ubuntu-drivers", month=2) for _ in range(2))
    dgx = workstation(lab, "nvidia-guide", hardware="rtx4090", month=2, torch=True, torch_mirror=None)
    containers = workstation(lab, "iso", month=2, cuda=False, tensorflow=True, reboot=True)
    dgx.write("/etc/dgx-release", DGX_RELEASE)
    dgx.apt("install cuda-toolkit-13-2")
    watched.data["dlbox_manage"] = False
    fleet = (by_hand, watched, dgx, containers)
    disks, apt_of_dgx, driver_of_dgx = [box.disk() for box in fleet], dgx.sh(APT), driver_packages(dgx)
    folders = watched.sh("stat -c %y /tmp /var/tmp /var/lib /run")

    said = command("dlbox", "doctor", lab.inventory(*fleet)).stdout
    assert all(f"{box.name}: healthy" in said for box in (by_hand, watched, dgx)), said
    assert "support until 2029-05" in said and "owned by DGX OS (DGX Station 7.2.3)" in said and "SERIAL" not in said
    assert "13.2 in /usr/local/cuda-13.2 (the default)" in said and "driver-missing" in said
    assert [box.disk() for box in fleet] == disks

    summary = lab.converge(*fleet).log.partition("--> Summary")[2]
    assert f"{watched.name}: only watched" in summary and "owns the driver" in summary
    assert (dgx.sh(APT), driver_packages(dgx)) == (apt_of_dgx, driver_of_dgx)
    assert dgx.host.check_output("torch-python -c 'import torch; print(torch.__version__)'") == "2.16.0"
    has_driver(containers, "580.142")
    assert containers.sh("ls -d /usr/local/cuda* /opt/dlbox/venvs /etc/profile.d/dlbox* 2>/dev/null || true") == ""

    inventory = lab.inventory(*fleet)
    hosts = command("dlbox", "report", inventory, "--json").ok().json["hosts"]
    assert [serious(hosts[box.name]) for box in fleet] == [set()] * 4
    assert hosts[watched.name]["driver"] == "580.142" and hosts[containers.name]["survey"]["CUDA"] == "none"
    for arguments in (["status"], ["report", "--prometheus"], ["plan"], ["plan", "--os", "ubuntu26.04"]):
        assert watched.name in command("dlbox", arguments[0], inventory, *arguments[1:]).stdout
    for arguments in (["update", "-y"], ["prune", "-y"], ["unmanage", "-y"], ["undo", "-y"], ["bench"]):
        assert "dlbox_manage is False" in lab.dlbox(arguments[0], watched, *arguments[1:]).log
    watched.data["people"] = {"ada": []}
    command("pyinfra", "-y", lab.inventory(watched), "site.py").ok()
    assert watched.disk() == disks[1] and watched.sh("stat -c %y /tmp /var/tmp /var/lib /run") == folders


def test_a_vendor_without_nvidias_repository_gets_none(lab):
    box = workstation(lab, "apt", month=2, cuda=False)
    box.write("/tmp/stack.deb", Deb("system76-driver-nvidia", "24.04.9", depends="nvidia-driver-580").build())
    box.apt("install /tmp/stack.deb")
    before = box.sh(APT)
    assert "System76 owns the driver" in lab.converge(box).log and box.sh(APT) == before
    assert "NVIDIA's repository is not added to System76" in lab.refused(box, cuda="12.9")
    lab.converge(box, cuda_repo=True)


def test_what_is_really_wrong_on_a_host_that_dlbox_has_never_touched(lab):
    box = workstation(lab, "ubuntu-drivers", month=2)
    box.write("/etc/X11/xorg.conf", 'Section "Device"\r\n  Identifier "a"\r\n  BusID "PCI:65:0:0"\r\nEndSection\r\n')
    box.mount_small("/data", "1m")
    box.sh(f"cat /dev/zero >/data/big || true; apt-mark hold nvidia-driver-580 linux-{HWE} zsh")
    (host,) = lab.dlbox("doctor", box, "--json").json["hosts"].values()
    assert serious(host) == {"xorg-config", "disk-full", "packages-held"}
    assert host["survey"]["Holds"] == f"apt holds linux-{HWE}, nvidia-driver-580, zsh"
    assert f"unhold linux-{HWE} nvidia-driver-580`" in str(host["findings"])

    box.sh("deluser lab sudo")
    (host,) = lab.dlbox("report", box, "--json").json["hosts"].values()
    assert (host["status"], host["driver"]) == ("error", "580.142") and {"no-root", "disk-full"} <= serious(host)


def test_a_feature_branch_is_passed_over_and_its_retirement_is_followed(lab):
    new = workstation(lab, "iso", hardware="rtx4090", month=5, cuda=False, reboot=True)
    old = workstation(lab, "ubuntu-drivers", "610", "rtx4090", month=5, cuda=False, reboot=True)
    lab.mirror.go_to(6)
    lab.converge(new, old)
    has_driver(new, "595.71.05")
    assert {"driver-unsupported", "driver-retired"} <= lab.doctor(old).keys()
    lab.converge(old, driver_updates=True)
    has_driver(old, "615.71.09", kernel(6, HWE))
    assert next_boot(old).flavour == "open"

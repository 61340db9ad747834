"""Ubuntu 26.04's tools, from Debian sid: apt's solver 3, sudo-rs, Rust coreutils and dracut."""

import pytest

from box import PASSWORD
from installed import command
from standins.ubuntu import kernel
from workstation import driver_packages, has_driver, update, workstation

pytestmark = pytest.mark.matrix


def test_the_whole_deploy_with_a_sudo_password(lab):
    box = lab.host("ubuntu26.04", "rtx4090", cuda_source="distro", cuda_repo=True, profiling_for_users=True)
    assert "sudo-rs" in box.sh("sudo --version") and "uutils" in box.sh("mv --version")
    assert 'APT::Solver "3.0"' in box.sh("apt-config dump")
    del box.data["_sudo_password"]
    assert "sudo wants a password" in lab.refused(box)
    assert "sudo wants a password" in command("dlbox", "doctor", lab.inventory(box), "--json").stdout

    box.data["_sudo_password"] = PASSWORD
    lab.converge(box)
    assert {code for code, one in lab.doctor(box).items() if one["severity"] != "info"} == {"reboot-needed"}
    has_driver(box, "595.71.05", kernel(0, system="26.04"))
    image = box.sh("lsinitrd /boot/initrd.img-*")
    assert "dlbox-blacklist.conf" in image and "dlbox-profiling.conf" in image
    # Both repositories have this name.
    assert box.packages()["cuda-nvcc-13-3"] == "13.3.1-0ubuntu1"
    assert box.loaded("libcudnn.so.9") == "9.14.0"
    assert box.host.check_output("tensorflow-python -c 'import tensorflow as t; print(t.__version__)'") == "2.22.1"


def test_solver_3_switches_and_updates_and_undoes(lab):
    box = workstation(lab, "ubuntu-drivers", "535", "rtx4090", "generic", tools="debian-sid", reboot=True)
    lab.deploy(box, playbook="driver").ok()
    lab.mirror.go_to(2)
    update(box, "upgrade", "full-upgrade", "autoremove")
    has_driver(box, "535.309.01", kernel(1))
    lab.converge(box, playbook="driver", driver_updates=True)
    has_driver(box, "580.142", kernel(2))

    box.sh("touch /etc/dkms-fails")
    before = driver_packages(box)
    assert "the packages that it had before" in lab.deploy(box, playbook="driver", driver=570).log
    assert driver_packages(box) == before
    box.sh("rm /etc/dkms-fails")
    for driver, version in ((570, "570.211.01"), (595, "595.58.03")):
        lab.deploy(box, playbook="driver", driver=driver).ok()
        has_driver(box, version, kernel(2))
        assert f"libnvidia-gl-{driver}:i386" in driver_packages(box)

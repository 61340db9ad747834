"""Other people's packages, holds and containers around a driver, and the services that a server needs."""

import pytest

from outcomes import heals, is_reported
from standins import docker
from standins.build import Deb
from standins.ubuntu import UBUNTU_KERNEL
from workstation import has_driver

pytestmark = pytest.mark.matrix


def managers(box):
    return {name: version.partition("-")[0] for name, version in box.packages().items() if "fabricmanager" in name}


def test_fabric_manager_comes_and_moves_with_the_driver(lab):
    box = lab.booted("rtx4090", provisioned=False)
    for name, value in {"vendor": "0x10de", "device": "0x22a3", "class": "0x068000"}.items():
        box.sysfs(f"bus/pci/devices/0000:07:00.0/{name}", value)
    lab.converge(box)
    assert managers(box) == {"nvidia-fabricmanager-580": "580.126.20"} and "nvidia-utils-580-server" in box.packages()
    assert not box.host.service("nvidia-fabricmanager").is_running
    box.restart()
    box.sh("systemctl is-active nvidia-fabricmanager; systemctl stop nvidia-fabricmanager")
    heals(lab, box, "fabric-manager")

    lab.converge(box, driver=595, reboot=True)
    has_driver(box, "595.58.03")
    assert managers(box) == {"nvidia-fabricmanager": "595.58.03"}
    box.sh("dpkg -r nvidia-fabricmanager")
    heals(lab, box, "fabric-manager")
    box.apt("full-upgrade")
    assert managers(box) == {"nvidia-fabricmanager": "595.58.03"}


@pytest.mark.parametrize(
    ("file", "words"), [("/snap/bin/docker", "a snap"), ("/run/user/1001/docker.sock", "rootless")]
)
def test_another_docker_is_never_joined_by_a_second(lab, file, words):
    box = lab.provisioned()
    box.data |= {f"dlbox_{name}": value for name, value in (docker.serve(lab.mirror) | {"docker": True}).items()}
    box.write(file, "")
    assert words in is_reported(lab, box, "docker-other")


def test_holds_and_a_saved_error_page_are_named_and_no_deploy_is_advised(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.sh("apt-mark hold libnvidia-compute-595 nvidia-utils-595; rm /etc/profile.d/dlbox-cuda.sh")
    assert "apt-mark unhold libnvidia-compute-595 nvidia-utils-595" in lab.refused(box, driver=580)
    found = lab.doctor(box)
    assert "driver-held" in found and not [one for one in found.values() if "dlbox deploy" in one["fix"]]

    box.sh("apt-mark unhold $(apt-mark showhold)")
    path = "/etc/apt/sources.list.d/nvidia-container-toolkit.list"
    box.write(path, "<!doctype html>\n<html><title>Site not found</title></html>\n")
    for said in (lab.refused(box), lab.doctor(box)["deploy-blocked"]["message"]):
        assert f"source list {path}" in said and "/var/tmp" not in said and "NVIDIA's repository" not in said
    for other in ("/etc/apt/preferences.d/cuda-repository-pin-600", "/etc/apt/sources.list.d/toolkit.sources"):
        box.sh(f"mv {path} {other}")
        path, found = other, lab.doctor(box)
        assert path in found["deploy-blocked"]["message"] and "NVIDIA's repository" not in str(found), found


def test_other_unmet_dependencies(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.sh("dpkg -r --force-depends libnvidia-decode-595; ! apt-get check")
    heals(lab, box, "unmet-dependencies")
    box.sh("apt-get check")

    box.write("/tmp/a.deb", Deb("libnccl2", "2.20.5-1").build())
    box.write("/tmp/b.deb", Deb("libnccl-dev", "2.18.1-1", depends="libnccl2 (= 2.18.1-1)").build())
    box.sh("dpkg -i --force-depends /tmp/a.deb /tmp/b.deb; ! apt-get check")
    assert "libnccl-dev: Depends: libnccl2 (= 2.18.1-1)" in is_reported(lab, box, "unmet-dependencies")
    box.data |= {"dlbox_driver": 580, "dlbox_reboot": True}
    assert not [one for one in lab.findings(box) if "dlbox deploy" in one["fix"]]


@pytest.mark.parametrize("left_behind", ["libnvidia-compute-580", "libnvidia-decode-580"])
def test_an_upgrade_that_left_one_package_behind(lab, left_behind):
    box = lab.host("ubuntu", month=1, tensorflow=False, driver=580)
    lab.deploy(box).ok()
    box.sh(f"cd /root; apt-get download {left_behind}")
    lab.mirror.go_to(2)
    lab.deploy(box, driver_updates=True).ok()
    box.data["dlbox_driver_updates"] = False
    box.sh("dpkg -i --force-depends /root/*.deb; ! apt-get check")
    heals(lab, box, "unmet-dependencies")
    has_driver(box, "580.142")


@pytest.mark.parametrize(("module", "link"), [("virtualbox", "ln -s /usr/src/nvidia-390.48"), ("nvidia-fs", ":")])
def test_other_dkms_modules(lab, module, link):
    box = lab.provisioned()
    box.sh(f"mkdir -p /var/lib/dkms/nvidia/390.48; {link} /var/lib/dkms/nvidia/390.48/source")
    heals(lab, box, "dkms-dangling")
    assert not box.host.file("/var/lib/dkms/nvidia/390.48").exists

    log = f"/var/lib/dkms/{module}/7.0.16/build/make.log"
    box.write(
        log,
        "DKMS make.log for virtualbox\n  gcc -Wno-error -c\nSUPDrv-linux.c:204:1: error: no previous prototype\n",
    )
    box.write(f"/var/lib/dkms/{module}/7.0.16/source/dkms.conf", "")
    box.write("/tmp/new.deb", Deb("linux-headers-7.0.0-1-generic", "1", postinst=f"touch {log}; exit 11").build())
    box.sh(f"touch -d '2 years ago' {log}; dpkg --unpack /tmp/new.deb")
    assert "dkms-other-fails" not in lab.doctor(box)
    box.sh("! dpkg --configure -a")
    assert f"{module} does not compile" in lab.doctor(box)["dkms-other-fails"]["message"]
    run = lab.deploy(box)
    assert run.status == 1 and f"{log} says" in run.log


def test_an_initramfs_with_an_older_module_is_rebuilt(lab):
    box = lab.provisioned()
    box.sh("echo nvidia >>/etc/initramfs-tools/modules; update-initramfs -u -k all")
    assert "initramfs-stale" not in lab.doctor(box)
    box.sh(f"touch $(modinfo -k {UBUNTU_KERNEL} -n nvidia)")
    heals(lab, box, "initramfs-stale")

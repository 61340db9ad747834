"""Each way that a workstation breaks: stage it, see the doctor's finding, re-run, check, and re-run for no change."""

import pytest

from box import wait_for
from building import ask
from outcomes import heals, is_reported
from standins import packages, tensorflow
from standins.build import Deb, library_files
from standins.kernels import debian_kernel
from standins.packages import DEBIAN_KERNEL
from standins.ubuntu import UBUNTU_KERNEL

pytestmark = pytest.mark.matrix

SOURCES = "/etc/apt/sources.list.d"
KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
NEW_KERNEL = "6.12.101+deb13-amd64"


def repository_works(box):
    said = box.sh("apt-get update 2>&1; apt-cache policy cuda-toolkit-13-0")
    return "Candidate: 13.0.1-1" in said and "W:" not in said and "E:" not in said


def new_kernel(lab, box, release=NEW_KERNEL, flavour="amd64"):
    lab.mirror.archive(f"{flavour}/debian", "trixie", debian_kernel(release, flavour, "6.12.101-1"))
    box.sh(f"sed -i 'p; s#/debian #/{flavour}/debian #' /etc/apt/sources.list; apt-get -qq update")
    box.apt(f"install linux-image-{flavour}")


def module(box, kernel, field="version"):
    return box.host.check_output(f"/sbin/modinfo -F {field} $(find /lib/modules/{kernel}/ -name 'nvidia*.ko')")


def test_a_healthy_host_gets_no_warning(lab):
    for box in (lab.provisioned("ubuntu", "x99-4x1080"), lab.provisioned("debian")):
        found = lab.doctor(box)
        assert {finding["severity"] for finding in found.values()} == {"info"}, found


# Sources and keys


def test_one_repository_listed_twice(lab):
    box = lab.provisioned()
    box.write(f"{SOURCES}/cuda.list", f"deb\t{lab.mirror.url}/cuda/ubuntu2404/x86_64  /  # mine\r\n")
    assert heals(lab, box, "repo-duplicate")["repo-duplicate"]["severity"] == "error"
    assert repository_works(box)

    box.write(
        f"{SOURCES}/docker.sources", "Types: deb\r\nURIs: http://localhost:9/d/\r\nSuites: /\r\nSigned-By: /a\r\n"
    )
    box.write(f"{SOURCES}/docker.list", "deb [signed-by=/b] http://localhost:9/d /\n")
    assert "docker.list and" in is_reported(lab, box, "source-conflict", "error")


def test_a_rotated_key(lab):
    box = lab.provisioned()
    box.write(KEYRING, lab.mirror.distro_key.binary)
    heals(lab, box, "repo-key")
    assert repository_works(box) and not box.host.run(f"grep -ri trusted {SOURCES}").stdout


def test_the_old_releases_repository_and_key(lab):
    box = lab.provisioned()
    box.sh(f"rm {SOURCES}/dlbox-cuda.sources {KEYRING}")
    box.write(
        f"{SOURCES}/cuda.sources", f"Types: deb\r\nURIs: {lab.mirror.url}/cuda/ubuntu2204/x86_64/\r\nSuites: /\r\n"
    )
    heals(lab, box, "repo-wrong-release")
    assert repository_works(box)


def test_a_release_upgrade_disables_the_source(lab):
    box = lab.provisioned()
    box.sh(f"cd {SOURCES}; cp dlbox-cuda.sources cuda.list.distUpgrade; echo 'Enabled: no' >>dlbox-cuda.sources")
    heals(lab, box, "repo-disabled")
    assert repository_works(box)


def test_a_newer_keyring_package_is_no_change(lab):
    box = lab.provisioned()
    entry = f"deb [signed-by={KEYRING}] {lab.mirror.url}/cuda/ubuntu2404/x86_64/ /\n"
    files = {KEYRING: lab.mirror.nvidia_key.binary, f"{SOURCES}/cuda-ubuntu2404-x86_64.list": entry}
    box.write("/tmp/keyring.deb", Deb("cuda-keyring", "9.9-1", files).build())
    box.sh(f"rm {SOURCES}/dlbox-cuda.sources; dpkg -i /tmp/keyring.deb")
    assert lab.doctor(box).keys() == {"not-verified"}
    assert lab.deploy(box).ok().changed == [] and box.host.package("cuda-keyring").version == "9.9-1"


def test_a_dead_source_does_not_block_an_install(lab):
    box, line = lab.provisioned(), f"deb {lab.mirror.url}/retired stable main\n"
    box.write(f"{SOURCES}/kubernetes.list", line)
    box.apt("remove cuda-nvcc-12-9")
    assert "kubernetes.list" in heals(lab, box, "source-dead", "drift")["source-dead"]["message"]
    assert box.host.package("cuda-toolkit-12-9").is_installed
    assert box.host.file(f"{SOURCES}/kubernetes.list").content_string == line


def test_bazels_repository_on_a_multiarch_host(lab):
    box = lab.provisioned()
    box.write(f"{SOURCES}/bazel.list", f"deb {lab.mirror.url}/bazel-apt stable jdk1.8\n")
    box.sh("dpkg --add-architecture i386")
    assert "i386" in is_reported(lab, box, "source-architecture")


# The driver and the kernel


def test_libraries_upgraded_under_a_job(lab):
    box = lab.provisioned()
    box.boot("580.65.06")
    box.start_job()
    assert "580.65.06 module is still loaded" in is_reported(lab, box, "reboot-needed", "error")
    assert "Reboot once train (" in lab.doctor(box)["reboot-needed"]["fix"]
    assert ": deferred. The driver must change" in lab.refused(box, driver=570)  # CUDA is still dead


def test_a_hold_on_the_metapackage_alone(lab):
    box = lab.provisioned()
    box.sh("rm /etc/apt/preferences.d/dlbox-driver; apt-mark hold nvidia-driver-580")
    assert "driver-unpinned" in lab.doctor(box)
    lab.converge(box)
    assert "nvidia-driver-580" in is_reported(lab, box, "packages-held") and "driver-unpinned" not in lab.doctor(box)
    lab.mirror.go_to(3)
    box.sh("apt-mark unhold nvidia-driver-580; apt-get -qq update")
    box.apt("dist-upgrade")
    assert box.loaded("libcuda.so.1") == "580.142"


def test_a_mismatch_that_a_reboot_would_not_mend(lab):
    box = lab.provisioned()
    # Ubuntu's libraries conflict with another version's pre-signed module, so it takes force.
    box.sh("cd /tmp; apt-get download libnvidia-compute-595; dpkg --force-all -i libnvidia-compute-595*")
    found = heals(lab, box, "driver-mismatch")
    assert "reboot-needed" not in found
    assert module(box, UBUNTU_KERNEL) == box.loaded("libcuda.so.1")


@pytest.mark.parametrize(("release", "flavour"), [(NEW_KERNEL, "amd64"), ("6.12.101+deb13-rt-amd64", "rt-amd64")])
def test_a_new_kernel_without_headers(lab, release, flavour):
    box = lab.provisioned("debian")
    box.apt("remove linux-headers-amd64")
    new_kernel(lab, box, release, flavour)
    found = heals(lab, box, "next-boot-no-driver", "headers-missing")
    assert f"The last kernel with a module is {DEBIAN_KERNEL}" in found["next-boot-no-driver"]["message"]
    assert module(box, release) == "550.163.01" and box.host.package(f"linux-headers-{flavour}").is_installed


def test_a_runfile_is_replaced_only_when_asked(lab):
    box = lab.host("debian", tensorflow=False)
    files = library_files(packages.LIB, "libcuda", 1, "560.35.03")
    box.unpack(files | {"/usr/bin/nvidia-uninstall": f"#!/bin/sh\nrm {' '.join(files)} $0; ldconfig\n"})
    assert {"driver-unmanaged", "next-boot-no-driver", "deploy-blocked"} <= lab.doctor(box).keys()
    assert "dlbox_replace_runfile" in lab.refused(box)
    lab.converge(box, replace_runfile="yes")
    assert box.loaded("libcuda.so.1") == module(box, DEBIAN_KERNEL) == "550.163.01"
    assert not box.host.file("/usr/bin/nvidia-uninstall").exists


def test_a_kernel_built_by_another_gcc(lab):
    box = lab.provisioned("debian")
    new_kernel(lab, box)
    box.sh(f"echo CONFIG_GCC_VERSION=120300 >>/boot/config-{NEW_KERNEL}; ln -s gcc-13 /usr/bin/cc")
    heals(lab, box, "kernel-compiler")
    assert module(box, NEW_KERNEL) == "550.163.01" and box.host.check_output("cc") == "gcc-13"


def test_a_kernel_too_new_for_the_driver(lab):
    box = lab.provisioned("debian")
    new_kernel(lab, box)
    box.sh("touch /etc/dkms-fails; apt-get -qy install linux-headers-amd64 </dev/null || true")
    assert {"next-boot-no-driver", "dpkg-interrupted"} <= lab.doctor(box).keys()
    run = lab.deploy(box, reboot=True)
    assert run.status == 1 and "this kernel is too new" in run.log
    assert f"Do not reboot into it. The last kernel with a module is {DEBIAN_KERNEL}" in run.log
    assert "reboot" not in box.changes() and module(box, DEBIAN_KERNEL) == "550.163.01"
    box.sh("rm /etc/dkms-fails")
    lab.converge(box)
    assert module(box, NEW_KERNEL) == "550.163.01"


def test_secure_boot_with_no_enrolled_key(lab):
    box = lab.host("debian", tensorflow=False)
    box.secure_boot()
    assert "mokutil --import" in lab.doctor(box)["secure-boot-key"]["fix"]
    assert "Enroll MOK" in lab.refused(box)
    box.write("/var/lib/dkms/mok.pub", "key")
    box.write("/usr/bin/mokutil", '#!/bin/sh\necho "$2 is already enrolled"\n', "755")
    lab.converge(box, playbook="driver")
    assert module(box, DEBIAN_KERNEL) == "550.163.01"


def test_an_initramfs_without_the_blacklist(lab):
    box, blacklist = lab.provisioned(), "/etc/modprobe.d/dlbox-blacklist.conf"
    box.sh(f"mv {blacklist} /root/b; update-initramfs -u; mv /root/b {blacklist}")
    heals(lab, box, "nouveau-not-blocked")
    assert blacklist[1:] in box.sh(f"lsinitramfs /boot/initrd.img-{UBUNTU_KERNEL}")


def test_nova_holds_the_card(lab):
    box = lab.host("ubuntu", "rtx4090", tensorflow=False)
    box.write("/etc/modprobe.d/mine.conf", "blacklist nouveau\n")
    assert "NovaCore holds the cards" in heals(lab, box, "driver-missing")["driver-missing"]["message"]
    assert "blacklist nova_core" in box.sh("modprobe -c")
    assert lab.doctor(lab.bare("vfio")).keys() == {"passthrough"}


def test_blackwell_on_the_closed_module(lab):
    box = lab.clone(lab.provisioned(), "rtx5090")
    box.data["dlbox_tensorflow"] = False
    heals(lab, box, "wrong-module")
    assert module(box, UBUNTU_KERNEL, "license") == "Dual MIT/GPL"

    box.boot(box.loaded("libcuda.so.1"), "open")
    box.write("/usr/bin/nvidia-smi", "#!/bin/sh\necho No devices were found; exit 6\n", "755")
    is_reported(lab, box, "gpu-unseen", "error")


def test_an_old_card_meets_a_new_stack(lab):
    box = lab.clone(lab.provisioned("ubuntu", "rtx4090"), "gtx1080ti")
    box.apt("install cuda-toolkit-13-0")
    box.sh("ln -sfT cuda-13.0 /usr/local/cuda; cp -a /usr/local/cuda-12.9/include/cudnn* /usr/local/cuda/include")
    heals(lab, box, "driver-unfit", "cuda-unfit", "cudnn-unfit", "framework-unfit")
    box.apt("dist-upgrade")
    assert (box.loaded("libcuda.so.1"), box.loaded("libcudnn.so.9")) == ("580.142", "9.10.2")
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.9"
    assert box.host.run("ls -d /opt/dlbox/tensorflow/lib/*/*/nvidia_cudnn_cu12-9.10.2.21.dist-info").succeeded


def test_another_branch_and_a_transitional_name(lab):
    box = lab.provisioned()
    box.data["dlbox_driver"] = 535
    assert "No driver on offer" in lab.doctor(box)["deploy-blocked"]["message"]
    box.data |= {"dlbox_driver": 570, "dlbox_reboot": True}
    box.fake_reboots()
    assert "install driver 570.211.01" in heals(lab, box, "drift")["drift"]["message"]
    assert module(box, UBUNTU_KERNEL) == "570.211.01" and box.host.package("cuda-drivers-570").is_installed


def test_a_failed_driver_change_is_undone(lab):
    box = lab.provisioned("debian")
    box.sh("echo /usr/src/nvidia-595.58.03 >/etc/dkms-refuses")
    box = lab.clone(box, "rtx4090")
    state = "dpkg -l; apt-mark showauto; find /etc/apt /usr/share/keyrings -type f -exec md5sum {} + | sort"
    before = box.sh(state)
    run = lab.deploy(box, playbook="driver", driver=595)
    assert run.status == 1 and "no such function" in run.log and "the packages that it had before" in run.log
    assert box.sh(state) == before
    assert module(box, DEBIAN_KERNEL) == box.loaded("libcuda.so.1") == "550.163.01"

    # The old version has left the archive.
    box.sh("rm /etc/apt/sources.list.d/dlbox-components.sources")
    box.sh("sed -i 's/^Version: 550.163.01-2$/&+old/' /var/lib/dpkg/status")
    before = box.sh(state)
    run = lab.deploy(box, playbook="driver")
    assert run.status == 1 and "the packages that it had before" in run.log, run.log
    assert box.sh(state) == before and box.sh("dpkg --verify nvidia-kernel-dkms libcuda1") == ""
    assert module(box, DEBIAN_KERNEL) == box.loaded("libcuda.so.1") == "550.163.01"


# CUDA, cuDNN, the loader and the venvs


def test_a_stale_copy_of_cudnn(lab):
    box, root = lab.provisioned(), "/usr/local/cuda-12.9/targets/x86_64-linux"
    box.sh(f"rm {root}/*/*cudnn*")
    headers = {f"{root}/include/{name}.h": text for name, text in packages.cudnn_parts("9.3.0")[0].items()}
    box.unpack(headers | library_files(f"{root}/lib", "libcudnn", 9, "9.3.0"))
    assert box.loaded("libcudnn.so.9") == "9.3.0"
    heals(lab, box, "cudnn-stale")
    assert box.loaded("libcudnn.so.9") == "9.10.2"

    box.unpack(library_files("/opt/old", "libcudnn", 9, "9.1.0") | {"/etc/ld.so.conf.d/00-old.conf": "/opt/old\n"})
    assert "/opt/old/libcudnn.so.9.1.0" in is_reported(lab, box, "cudnn-shadowed")


def test_stubs_on_the_run_time_path(lab):
    box = lab.provisioned()
    box.write("/etc/ld.so.conf.d/00-mine.conf", "/opt/mine\n/usr/local/cuda/lib64/stubs/\t# for docker\r\n")
    box.sh("ldconfig")
    assert box.loaded("libcuda.so.1") == "stub"
    heals(lab, box, "stub-library", "stub-link")
    assert box.loaded("libcuda.so.1") == "580.142"
    assert not box.host.file("/usr/local/cuda/lib64/stubs/libcuda.so.1").exists
    assert box.host.file("/etc/ld.so.conf.d/00-mine.conf").content_string.startswith("/opt/mine\n#")

    box.sh("echo 'export LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs:$LD_LIBRARY_PATH' >>/home/lab/.bashrc")
    assert "/home/lab/.bashrc" in is_reported(lab, box, "stub-in-environment")


def test_tensorflow_has_no_code_for_a_new_card(lab):
    box = lab.clone(lab.provisioned("ubuntu", "rtx4090"), "rtx5090", layers=[tensorflow.toolchain()])
    box.data |= {f"dlbox_{name}": value for name, value in tensorflow.serve(lab).items()}
    assert "no code for the RTX 5090" in heals(lab, box, "framework-unfit")["framework-unfit"]["message"]
    assert ask(box, "built")["HERMETIC_CUDA_COMPUTE_CAPABILITIES"] == "sm_120,compute_120"


def test_a_release_upgrade_changes_python_gcc_and_the_toolkit(lab):
    box = lab.provisioned("debian")
    box.sh("ln -sf /usr/bin/python3.11 /opt/dlbox/tensorflow/bin/python; sed -i s/12040/12060/ /usr/include/cuda.h")
    heals(lab, box, "venv-broken", "cuda-links-broken")
    assert box.host.run("tensorflow-python -c 'import tensorflow' && /usr/local/cuda-12.6/bin/nvcc").succeeded

    box = lab.provisioned()
    box.apt("install cuda-toolkit-11-8")
    box.data["dlbox_cuda_extra"] = "11.8"
    heals(lab, box, "compiler-too-new")
    assert box.host.check_output("/usr/local/cuda-11.8/nvvm/bin/gcc") == "gcc-11"


# dpkg and the disk


def test_dpkg_interrupted_or_locked(lab):
    box = lab.provisioned()
    box.write("/tmp/editor.deb", Deb("editor", "1").build())
    box.sh("dpkg --unpack /tmp/editor.deb")
    heals(lab, box, "dpkg-interrupted")
    assert box.sh("dpkg --audit") == ""

    box.apt("remove cuda-nvcc-12-9")
    box.sh("cp /usr/bin/python3 /tmp/unattended-upgr")
    box.hold_dpkgs_lock("/tmp/unattended-upgr")
    wait_for(lambda: box.sh("ls -l /proc/$(pgrep unattended-upgr)/fd | grep lock-frontend || true"))
    assert "unattended-upgr (" in lab.doctor(box)["dpkg-locked"]["message"]
    with lab.launch(box) as controller:
        assert any("waiting for unattended-upgr" in line for line in controller.stderr)
        box.sh("pkill unattended-upgr")
        log = controller.stderr.read()
    assert controller.returncode == 0 and box.host.package("cuda-toolkit-12-9").is_installed, log


def test_a_full_boot(lab):
    box = lab.provisioned()
    box.sh("cp -a /boot /root/boot")
    box.mount_small("/boot", "30m")
    box.sh("cp -a /root/boot/* /boot; cat /dev/zero >/boot/old || true; rm /etc/modprobe.d/dlbox-blacklist.conf")
    assert "boot-full" in lab.doctor(box)
    run = lab.deploy(box)
    assert run.status == 1 and "/boot has 0 MB free" in run.log
    box.sh(f"cmp /boot/initrd.img-{UBUNTU_KERNEL} /root/boot/initrd.img-{UBUNTU_KERNEL}; rm /boot/old")
    lab.converge(box)


# Hardware


def test_links_that_are_idle_wired_narrow_or_badly_trained(lab):
    box = lab.provisioned("ubuntu", "x99-4x1080")
    assert lab.doctor(box).keys() == {"pcie-slot", "not-verified"}  # all idle at generation 1, in x8 slots
    box.pci("02:00.0", current_link_width=4)
    assert "(02:00.0) trained to x4, and both ends offer x8" in is_reported(lab, box, "pcie-narrow")
    box.pci("06:00.0", current_link_speed="2.5 GT/s PCIe")
    assert "NVMe drive at 06:00.0 runs at generation 1" in is_reported(lab, box, "pcie-slow")
    box.pci("00:03.0", vendor="0x1022", device="0x43f5")
    assert "(03:00.0) is behind the chipset" in is_reported(lab, box, "behind-chipset")


def test_cards_in_trouble(lab):
    box = lab.provisioned("ubuntu", "x99-4x1080")
    box.pci("01:00.0", config=b"\xff" * 64)
    box.pci("02:00.0", resource="0x00000000f6000000 0x0 0x0" + "\n0x0000000000000000 0x0 0x0" * 6)
    line = "[ 9.1] NVRM: Xid (PCI:0000:03:00): 48, pid=7, name=python, An uncorrectable double bit error"
    box.write("/usr/local/sbin/dmesg", f"#!/bin/sh\necho '{line}'\n", "755")
    box.data |= {"dlbox_expect_gpus": "5", "dlbox_min_bios": "f100"}
    assert "(01:00.0) has fallen off" in is_reported(lab, box, "gpu-off-bus", "error")
    twin = lab.bare("x99-4x1080")
    (twin.sandbox.folder / "sys/class/dmi/id/bios_version").write_text("F23\n")
    twin.data = {**box.data, "dlbox_cuda": "13"}
    found = {code: one["message"] for code, one in lab.doctor(box, twin).items()}
    assert "(02:00.0) no address space" in found["gpu-no-bar"] and "(03:00.0) has logged Xid 48" in found["xid"]
    assert "the bus shows 4" in found["gpu-count"] and "this BIOS is F22" in found["bios-old"]
    assert f"{twin.name} has F23" in found["bios-differs"]

    assert "needs attention. dlbox_expect_gpus is 1" in lab.refused(lab.bare("no-gpu", expect_gpus=1))

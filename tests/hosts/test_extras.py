"""Base packages and Nsight Compute."""

from box import os_release


def test_packages_and_an_upgrade_that_leaves_the_driver(lab):
    box = lab.provisioned()
    box.apt("install nvidia-prime")
    box.sh("rm /etc/apt/preferences.d/dlbox-driver")
    lab.mirror.go_to(3)
    run = lab.converge(box, status=1, packages="tmux, nvidia-smi", upgrade="yes")  # the second is a virtual package
    assert "changed, and needs attention" in run.log and "Security fixes have waited 33 days" in run.log
    assert box.host.package("tmux").is_installed and box.host.package("nvidia-prime").version.endswith(".3")
    assert (box.loaded("libcuda.so.1"), box.loaded("libcudnn.so.9")) == ("580.142", "9.10.2")

    plain = lab.host("ubuntu", "no-gpu", packages=["tmux", "no-such-package"])
    assert "Unable to locate package no-such-package" in lab.deploy(plain).log
    lab.deploy(plain, packages=["tmux"]).ok()
    assert plain.host.package("tmux").is_installed


def test_nsight_at_a_chosen_version_and_profiling_for_users(lab):
    box = lab.provisioned()
    assert "The nearest is 2025.1.0" in lab.refused(box, nsight="2025.0")
    lab.converge(box, nsight="2025.1", profiling_for_users=True)
    assert box.host.check_output("/opt/dlbox/nsight/bin/ncu") == "2025.1.0"
    api = "PYTHONPATH=/opt/dlbox/nsight/python python3 -Bc 'import ncu_report; print(ncu_report.v)'"
    assert box.host.check_output(api) == "2025.1.0"
    assert "options nvidia NVreg_RestrictProfilingToAdminUsers=0" in box.sh("modprobe -c")
    assert "dlbox-profiling.conf" in box.sh("lsinitramfs /boot/initrd.img-*")
    lab.deploy(box, profiling_for_users=False).ok()
    assert "dlbox-profiling.conf" not in box.sh("lsinitramfs /boot/initrd.img-*; ls /etc/modprobe.d")


def test_a_host_with_no_card_is_refused_an_unsupported_system_too(lab):
    box = lab.host("ubuntu", "no-gpu", packages="tmux")
    box.sh(os_release("fedora", "43", ""))
    assert "dlbox deploys to" in lab.refused(box)

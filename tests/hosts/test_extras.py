"""Base packages, Docker and Nsight Compute."""

import json

from standins import docker


def test_packages_and_an_upgrade_that_leaves_the_driver(lab):
    box = lab.provisioned()
    box.apt("install nvidia-prime")
    box.sh("rm /etc/apt/preferences.d/dlbox-driver")
    lab.mirror.go_to(3)
    lab.converge(box, packages="tmux, nvidia-smi", upgrade="yes")  # the second is a virtual package
    assert box.host.package("tmux").is_installed and box.host.package("nvidia-prime").version.endswith(".3")
    assert (box.loaded("libcuda.so.1"), box.loaded("libcudnn.so.9")) == ("580.142", "9.10.2")

    plain = lab.host("ubuntu", "no-gpu", packages=["tmux", "no-such-package"])
    assert "Unable to locate package no-such-package" in lab.deploy(plain).log
    lab.deploy(plain, packages=["tmux"]).ok()
    assert plain.host.package("tmux").is_installed


def test_docker_keeps_its_configuration_and_its_containers(lab):
    box = lab.host("ubuntu", docker="27.3", container_toolkit="1.17.4", **docker.serve(lab.mirror))
    box.write("/etc/docker/daemon.json", '{"data-root": "/data",}')
    assert "is not a JSON object that dlbox can add to" in lab.refused(box, playbook="docker")
    mine = {"data-root": "/data", "runtimes": {"kata": {"path": "kata"}}}
    box.write("/etc/docker/daemon.json", "\ufeff" + json.dumps(mine, indent="\t").replace("\n", "\r\n"), "640")
    box.sh("mv /etc/docker/daemon.json /etc/docker/real.json; ln -s real.json /etc/docker/daemon.json")
    box.write("/run/containers", "0123456789ab\n")

    assert "put off: 1 running container" in lab.converge(box, playbook="docker").log
    assert box.packages()["docker-ce"].startswith("5:27.3.1") and box.packages()["libnvidia-container1"] == "1.17.4-1"
    mine["runtimes"]["nvidia"] = {"path": "nvidia-container-runtime", "args": []}
    assert json.loads(box.sh("cat /etc/docker/daemon.json").encode()) == mine
    assert box.host.file("/etc/docker/real.json").mode == 0o640 and box.host.file("/etc/docker/daemon.json").is_symlink
    lab.deploy(box, playbook="base_packages", upgrade=True).ok()
    assert box.packages()["docker-ce"].startswith("5:27.3.1")
    assert "deferred. Docker must change to 28" in lab.refused(box, playbook="docker", docker=28)
    assert not box.host.file("/run/restarts").exists

    box.sh("rm /run/containers")
    lab.converge(box, playbook="docker")
    assert box.packages()["docker-ce"].startswith("5:28") and box.sh("cat /run/restarts") == "restart"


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

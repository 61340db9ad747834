"""Real Docker in the states that people leave it in, on the desktop that boots."""

import json

import pytest

from box import wait_for
from installed import command
from outcomes import heals, is_reported
from projects import built, commit, gainsight
from standins.build import Deb
from standins.smi import SMI

pytestmark = pytest.mark.matrix
DAEMON_JSON = "/etc/docker/daemon.json"
DROP_IN = "/etc/systemd/system/docker.service.d/override.conf"


def with_flag(box, flag):
    """As NVIDIA's old guides had people do it."""
    start = "/usr/sbin/dockerd -H fd:// --containerd=/run/containerd/containerd.sock $DOCKER_OPTS"
    box.write(DROP_IN, f"[Service]\nExecStart=\nExecStart={start} \\\n    {flag}\n")
    box.sh("systemctl daemon-reload; systemctl reset-failed")


def without_docker(box):
    box.sh("systemctl stop docker.socket docker.service")
    box.apt("purge docker.io docker-cli docker-buildx")


def test_nothing_reloads_systemd_under_a_container_that_would_lose_its_cards(lab):
    box = lab.booted("x99-4x1080", docker=True)
    box.write("/usr/bin/nvidia-smi", SMI, "755")
    box.write(DAEMON_JSON, chosen := '{"exec-opts": ["native.cgroupdriver=systemd"]}')
    lab.deploy(box).ok()
    assert json.loads(box.sh(f"cat {DAEMON_JSON}")).items() >= json.loads(chosen).items()
    assert "--gpus containers" in is_reported(lab, box, "container-cgroups")
    box.run_container("job", "--gpus all")

    service = Deb("munin-node", "1", postinst="systemctl --system daemon-reload")
    lab.mirror.flat("services", "unused", [service], lab.mirror.distro_key, "Lab")
    keyring = "/usr/share/keyrings/ubuntu-archive-standin.gpg"
    box.write("/etc/apt/sources.list.d/lab.list", f"deb [signed-by={keyring}] {lab.mirror.url}/services /\n")
    log = lab.deploy(box, packages=["munin-node"]).log
    assert "deferred." in log and "munin-node would reload systemd" in log and "munin-node" not in box.packages()
    lab.deploy(box, packages=["tmux"], power_limit=150).ok()
    box.start_another_container()
    assert box.has_card("job") and "tmux" in box.packages()

    box.reload_systemd()
    assert not box.has_card("job")
    box.sh("docker rm -f job")
    box.run_container("by-name", "--device /dev/nvidiactl")
    lab.deploy(box, packages=["munin-node"]).ok()
    box.start_another_container()
    assert box.has_card("by-name")


def test_the_daemon_is_restarted_for_a_hook_that_came_after_it(lab):
    box = lab.booted(docker=True)
    config = {"runtimes": {"nvidia": {"path": "runc"}}, "exec-opts": ["native.cgroupdriver=cgroupfs"]}
    box.write(DAEMON_JSON, json.dumps(config))
    box.sh("systemctl restart docker")
    lab.converge(box, playbook="docker")
    box.run_container("job", "--gpus all")
    assert box.has_card("job")


def test_a_stopped_docker_is_not_started_by_a_question_and_still_starts_afterwards(lab):
    box = lab.booted(docker=True, upgrade=True, reboot=True)
    box.host.check_output("mkdir demo; cd demo; echo FROM scratch >Dockerfile; git init -q; git add .")
    (playbook := lab.folder / "image.py").write_text("from dlbox.project import Project\nProject('demo').image('demo')")
    with_flag(box, "--add-runtime=nvidia=/usr/bin/nvidia-container-runtime")
    box.sh("systemctl stop docker.service; systemctl is-active docker.socket")
    box.sysfs("module/nvidia/version", "580.65.06")
    lab.doctor(box)
    assert "--> Summary:" in lab.deploy(box, flags=["--dry"]).log
    assert "would start Docker" in lab.deploy(box, playbook=str(playbook), flags=["--dry"]).log
    assert "Would go" in lab.dlbox("update", box, "--dry").stdout
    box.sysfs("module/nvidia/version", "580.142")
    assert "Add --add-runtime" not in lab.converge(box, playbook="docker").log
    assert box.docker_pid() == ""
    box.run_container("job", "--runtime nvidia --gpus all")


@pytest.mark.parametrize("flag", ["--add-runtime kata=/usr/bin/kata", "--exec-opt native.cgroupdriver=systemd"])
def test_no_setting_is_given_twice(lab, flag):
    box = lab.booted(docker=True)
    with_flag(box, flag)
    box.sh("systemctl restart docker")
    assert ("Add --add-runtime=nvidia=" in lab.converge(box, playbook="docker").log) == ("kata" in flag)
    box.sh("systemctl reset-failed; systemctl restart docker")
    box.run_container("job", "--gpus all")


def test_containers_from_before_a_change_of_settings_are_still_looked_after(lab):
    box = lab.booted(docker=True)
    box.write(DAEMON_JSON, '{"exec-opts": ["native.cgroupdriver=systemd"]}')
    lab.deploy(box).ok()
    box.run_container("job", "--gpus all")
    box.write(DAEMON_JSON, '{"exec-opts": ["native.cgroupdriver=cgroupfs"]}')
    assert "container-cgroups" in lab.doctor(box)

    box.write("/run/systemd/system/docker.service.d/once.conf", "[Service]\nRestart=no\n")
    box.sh("systemctl daemon-reload; pkill -KILL -x dockerd")
    wait_for(lambda: box.sh("systemctl is-failed docker || true") == "failed")
    assert "containers that outlived it" in lab.deploy(box, playbook="docker").log
    assert box.docker_pid() == "" and box.sh("pgrep -f 'busybox [s]leep'")


def test_a_docker_that_does_not_start_is_quoted(lab):
    box = lab.booted()
    box.write(DAEMON_JSON, '{"exec-opts": ["native.cgroupdriver=cgroupfs"]}')
    with_flag(box, "--exec-opt native.cgroupdriver=systemd")
    box.sh("! systemctl restart docker")
    words = "specified both as a flag and in the configuration file: exec-opts"
    assert words in lab.doctor(box)["docker-failed"]["message"]
    wait_for(lambda: box.sh("systemctl is-failed docker || true") == "failed")
    run = lab.deploy(box, playbook="docker")
    assert run.status == 1 and words in run.log, run.log
    box.sh(f"rm {DAEMON_JSON}")
    lab.converge(box, playbook="docker")
    assert box.docker_pid() and "docker-failed" not in lab.doctor(box)


def test_docker_is_installed_and_an_undo_loses_no_data_and_stops_no_container(lab):
    box = lab.booted(docker=True)
    without_docker(box)
    lab.deploy(box).ok()
    box.run_container("job", "--gpus all")
    assert box.has_card("job")
    box.write("/var/lib/dpkg/info/docker.io.postrm", '#!/bin/sh\n[ "$1" != purge ] || rm -r /var/lib/docker\n', "755")
    box.write("/var/lib/docker/volume", "a week's work")
    assert "deferred. It would stop Docker" in lab.deferred(box, playbook="undo")
    box.sh("docker rm -f job")
    lab.deploy(box, playbook="undo").ok()
    assert "docker.io" not in box.packages() and box.sh("cat /var/lib/docker/volume") == "a week's work"


def test_a_source_under_another_login_is_the_same_source(lab):
    box = lab.booted(docker="27.3")
    box.write("/etc/docker.gpg", lab.mirror.distro_key.binary)
    uri = f"{lab.mirror.url.replace('//', '//me:pw@')}/docker/linux/ubuntu/"
    entry = f"Types: deb\nURIs: {uri}\nSuites: noble\nComponents: stable\nSigned-By: /etc/docker.gpg\n"
    box.write("/etc/apt/sources.list.d/docker.sources", entry)
    lab.deploy(box, playbook="docker").ok()
    assert "Conflicting" not in box.sh("apt-get update 2>&1") and box.packages()["docker-ce"].startswith("5:27.3")


def test_containers_still_start_after_a_change_of_driver(lab):
    box = lab.booted("rtx4090", docker=True)
    box.write(DAEMON_JSON, '{"exec-opts": ["native.cgroupdriver=systemd"]}')
    lab.deploy(box, playbook="docker").ok()
    box.data["dlbox_docker"] = False
    assert "dlbox_docker = True" in lab.doctor(box)["device-links-missing"]["fix"]
    box.data["dlbox_docker"] = True
    box.sh("mkdir /etc/cdi; nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml")
    box.sh("sed 's/kind: /&k8s.device-plugin./' /etc/cdi/nvidia.yaml >/etc/cdi/k8s.yaml")
    heals(lab, box, "device-links-missing")

    lab.converge(box, driver=580, reboot=True)
    box.wait_until_started()
    assert "libcuda.so.580.142" in box.sh("cat /etc/cdi/nvidia.yaml") and "k8s." in box.sh("cat /etc/cdi/k8s.yaml")
    assert box.host.file("/dev/char/195:255").is_symlink
    box.sh("mv /etc/cdi/nvidia.yaml.before-dlbox /etc/cdi/nvidia.yaml")
    assert "libcuda.so.595.58.03, which is gone" in heals(lab, box, "cdi-stale")["cdi-stale"]["message"]
    box.sh("touch /dev/nvidia-uvm; echo '  - hostPath: /run/nvidia-persistenced/socket' >>/etc/cdi/nvidia.yaml")
    heals(lab, box, "device-links-missing", "cdi-stale")

    box.write("/etc/nvidia-container-runtime/config.toml", '#root = "/run/x"\nldconfig = "@/sbin/ldconfig.real"\n')
    assert "ldconfig is /sbin/ldconfig.real, which is not there" in is_reported(lab, box, "container-runtime")
    box.write(DAEMON_JSON, '{"default-runtime": "nvidia"}')
    assert "no runtime of that name is defined" in str(lab.findings(box))


def test_gainsights_docker_routes(lab, monkeypatch):
    box = lab.booted()
    box.run_container("seed")
    box.sh("""
        cd /etc/docker/registry
        perl -e 'print "oauth2:", crypt("glpat-s3cret", q($2y$04$) . "a" x 21 . "e"), "\\n"' >htpasswd
        systemctl start docker-registry
        image=localhost:5000/tambe-lab/gainsight:latest; docker rm -f seed; docker tag busybox $image
        until echo glpat-s3cret | docker --config /run/seed login -u oauth2 --password-stdin localhost:5000; do
            sleep 0.2; [ $((tries += 1)) -lt 50 ]
        done
        docker --config /run/seed push $image; docker rmi $image busybox
    """)
    box.data |= {"gainsight_route": "pull", "gainsight_git": "/home/lab/origin"}
    path = gainsight(lab, registry="localhost:5000")
    monkeypatch.setenv("HUGGINGFACE_TOKEN", "hf_token")
    assert "set GAINSIGHT_REGISTRY_TOKEN" in (log := lab.deploy(box, playbook=path).log), log
    monkeypatch.setenv("GAINSIGHT_REGISTRY_TOKEN", "glpat-s3cret")
    run = command("pyinfra", "-y", "-vvv", "--debug", lab.inventory(box), path).ok()
    assert "s3cret" not in run.log + box.sh("cat /var/log/dlbox/*") and "gainsight" in box.sh("docker images")
    assert lab.deploy(box, playbook=path).ok().changed == []

    box.data["gainsight_route"] = "build"
    commit(box, "gainsight.git", {"Dockerfile": "FROM scratch AS final\nCOPY Dockerfile /\n"})
    lab.deploy(box, playbook=path).ok()
    assert lab.deploy(box, playbook=path).ok().changed == []  # BuildKit goes on tidying its own files
    commit(box, "gainsight.git", {"Dockerfile": "FROM scratch AS final\nCOPY . /\n"})
    lab.deploy(box, playbook=path).ok()
    assert built(box, 0) == ["the image gainsight:latest"] * 2

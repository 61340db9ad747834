"""The Docker step, on the desktop that boots real systemd and real Docker."""

import json

DAEMON_JSON = "/etc/docker/daemon.json"
RUNTIME = {"nvidia": {"path": "nvidia-container-runtime", "args": []}}


def test_a_gpu_container_keeps_its_cards_through_a_reload(lab):
    box = lab.booted(docker=True)
    lab.deploy(box).ok()
    assert lab.deploy(box).ok().changed == [] and box.host.file("/dev/char/195:255").is_symlink
    box.run_container("job", "--gpus all")
    box.reload_systemd()
    assert box.has_card("job")


def test_docker_keeps_its_configuration_and_its_containers(lab):
    box = lab.booted(docker=True, container_toolkit="1.17.4")
    box.run_container("job")
    daemon = box.docker_pid()
    box.write(DAEMON_JSON, '{"debug": true,}')
    assert "is not a JSON object that dlbox can add to" in lab.refused(box, playbook="docker")
    mine = {"debug": True, "runtimes": {"kata": {"path": "kata"}}}
    box.write(DAEMON_JSON, "\ufeff" + json.dumps(mine, indent="\t").replace("\n", "\r\n"), "640")
    box.sh(f"mv {DAEMON_JSON} /etc/docker/real.json; ln -s real.json {DAEMON_JSON}")

    assert "put off: 1 running container" in lab.converge(box, status=3, playbook="docker").log
    assert box.packages()["libnvidia-container1"] == "1.17.4-1"
    wanted = {"debug": True, "runtimes": mine["runtimes"] | RUNTIME, "exec-opts": ["native.cgroupdriver=cgroupfs"]}
    assert json.loads(box.sh(f"cat {DAEMON_JSON}").encode()) == wanted
    assert box.host.file("/etc/docker/real.json").mode == 0o640 and box.host.file(DAEMON_JSON).is_symlink
    assert "deferred. Docker must change to 27.3" in lab.deferred(box, playbook="docker", docker="27.3")
    assert box.docker_pid() == daemon and box.sh("docker ps -q")

    box.sh("docker rm -f job")
    lab.converge(box, playbook="docker")
    assert box.packages()["docker-ce"].startswith("5:27.3.1") and box.docker_pid() != daemon
    box.run_container("job", "--runtime nvidia")
    lab.deploy(box, playbook="base_packages", upgrade=True).ok()
    assert box.packages()["docker-ce"].startswith("5:27.3.1") and box.sh("docker ps -q")

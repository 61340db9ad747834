"""Units, inhibitors and work that outlives a login, on the desktop that boots real systemd."""

import os
import subprocess

import pytest

from box import wait_for
from standins.smi import SMI

pytestmark = pytest.mark.matrix
INHIBIT = "systemd-inhibit --what=shutdown:sleep --who=backup --why='copying theses' sleep 900"


@pytest.fixture
def waiting(lab):
    """A host whose new driver waits for a reboot, which dlbox may do."""
    box = lab.booted(reboot=True)
    box.sysfs("module/nvidia/version", "580.65.06")
    return box


def test_a_reboot_waits_for_inhibitors_busy_processes_and_containers(lab, waiting):
    box, boot = waiting, waiting.boot_id()
    box.sh(f"systemd-run -u backup {INHIBIT}; systemd-run {INHIBIT.replace('--who=backup', '--mode=delay')}")
    log = lab.deploy(box).log
    assert "put off, since it is in use by the inhibitor of backup (" in log and '"copying theses").' in log, log
    assert not lab.dlbox("status", box, "--json").json["hosts"][box.name]["safe_to_reboot"]
    box.sh("systemctl stop backup; cp /bin/dash /tmp/solver")
    box.sh("systemd-run -u solver --uid=kim /tmp/solver -c 'while :; do :; done'")
    assert "put off, since it is in use by solver (" in lab.deploy(box).log
    box.sh("systemctl stop solver")
    box.run_container("job")
    assert f"container {box.sh('docker ps -q')}" in lab.deploy(box).log
    assert "reboot" not in box.changes() and box.boot_id() == boot


def test_a_reboot_that_systemd_refuses_is_reported_at_once_and_tried_again(lab, waiting):
    box = waiting
    # Someone takes an inhibitor in the last two seconds.
    box.program("reboot", f'rm "$0"; systemd-run -u backup {INHIBIT} 2>/dev/null; sleep 1; exec /usr/sbin/reboot')
    run = lab.deploy(box)
    assert run.status == 1 and "It has refused to reboot" in run.log and "denied" in run.log, run.log
    box.sh("systemctl stop backup")
    assert "it is back" in lab.deploy(box).ok().log


def test_a_host_that_shares_the_controllers_kernel_is_not_rebooted(lab):
    box = lab.provisioned()
    box.boot("580.65.06")
    assert "it is this controller" in lab.refused(box, reboot=True)


def test_a_power_limit_outlasts_the_daemon_and_a_hung_driver_does_not_hold_up_the_boot(lab):
    box = lab.booted("x99-4x1080")
    box.write("/usr/bin/nvidia-smi", SMI, "755")
    # As the driver does, this forgets the cards' settings when the daemon lets go of them.
    daemon = "[Service]\nExecStart=sleep infinity\nExecStopPost=rm -f /run/limit /run/persistence\n"
    box.write("/usr/lib/systemd/system/nvidia-persistenced.service", daemon)
    box.sh("systemctl daemon-reload; systemctl start nvidia-persistenced")
    lab.deploy(box, power_limit=150).ok()
    box.sh("systemctl restart nvidia-persistenced")
    wait_for(lambda: box.sh("cat /run/limit || true") == "150", 20)
    box.restart()
    assert box.sh("cat /run/persistence /run/limit") == "1\n150"

    box.write("/usr/bin/nvidia-smi", "#!/bin/sh\ntrap '' TERM; sleep 900\n", "755")
    box.restart(wait=False)
    wait_for(box.docker_pid, 120)
    assert box.sh("systemctl is-failed dlbox-cards") == "failed"


def test_the_units_of_the_second_release_gain_their_time_limit(lab):
    box = lab.booted(docker=True)
    lab.deploy(box, release=lab.second_release).ok()
    assert box.host.file("/dev/char/195:255").is_symlink
    lab.converge(box)
    box.restart()
    assert box.sh("systemctl show -P TimeoutStartUSec dlbox-device-links") == "1min"


def test_a_change_and_a_build_outlive_a_login_that_is_killed(lab):
    box = lab.booted("rtx5090", provisioned=False, builds=True, tensorflow=True, build_wait=False)
    box.write("/etc/systemd/logind.conf.d/kill.conf", "[Login]\nKillUserProcesses=yes\nUserStopDelaySec=0\n")
    stall = 'DPkg::Pre-Invoke { "touch /root/stalled; while [ -e /root/stall ]; do sleep 0.1; done"; };'
    box.sh(
        f"systemctl restart systemd-logind; touch /root/stall /etc/fault-slow; echo '{stall}' >/etc/apt/apt.conf.d/x"
    )

    def logins_end():
        """logind has sent its first signal to what is left of them. The test does not wait for its last."""
        wait_for(lambda: box.sh("systemctl list-units -q --state=active 'session-*.scope'") == "")
        box.sh("systemctl kill --signal=KILL 'session-*.scope' || true")
        wait_for(lambda: "session-" not in box.sh("systemctl list-units --type=scope"))

    with lab.launch(box) as controller:
        wait_for((box.sandbox.folder / "upper/root/stalled").exists)
        controller.kill()
    logins_end()
    box.sh("rm /root/stall; flock /run/dlbox.lock true")
    assert "libnvidia-compute-595" in box.packages() and box.changes()[-1].startswith("install driver")

    assert "build goes on by itself" in lab.deploy(box).waits().log
    logins_end()
    assert box.sh("systemctl show -P CPUWeight 'dlbox-build-*'") == "1"
    box.sh("rm /etc/fault-slow; flock /run/dlbox-build.lock true")
    assert box.sh("ls /var/lib/dlbox/wheels/*").endswith(".whl")


@pytest.fixture
def loop_device(tmp_path):
    (tmp_path / "disk").touch()
    os.truncate(tmp_path / "disk", 64 << 20)
    subprocess.run(["mkfs.ext4", "-q", tmp_path / "disk"], check=True)
    device = subprocess.check_output(["losetup", "-f", "--show", tmp_path / "disk"], text=True).strip()
    yield device
    subprocess.run(["losetup", "-d", device], check=True)


def test_docker_waits_for_the_data_drive_that_holds_its_files(lab, loop_device):
    box = lab.booted(devices=[loop_device], data_drive="/dev/disk/by-id/test-disk")
    box.write("/etc/docker/daemon.json", '{"data-root": "/data/docker"}')
    box.sh(f"mkdir -p /dev/disk/by-id '/mnt/Big Disk'; ln -s {loop_device} /dev/disk/by-id/test-disk")
    box.sh("ln -s '/mnt/Big Disk' /data")
    lab.converge(box, playbook="data_drive")

    # A container's systemd mounts no block device at boot, so a slow tmpfs takes the disk's place in dlbox's line.
    slow = "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=sleep 6\n"
    box.write("/etc/systemd/system/slow.service", slow)
    box.sh("sed -i -E 's/^UUID=\\S+ (\\S+) ext4 /none \\1 tmpfs x-systemd.requires=slow.service,/' /etc/fstab")
    box.restart()
    box.sh("systemctl start docker '/mnt/Big Disk'")
    assert box.sh("findmnt -no FSTYPE -T /data/docker/volumes") == "tmpfs"

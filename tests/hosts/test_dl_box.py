"""The whole deploy, over SSH, against the stand-in repositories."""

import json

from installed import command
from standins.packages import DEBIAN_KERNEL
from standins.ubuntu import UBUNTU_KERNEL


def venv_packages(box, name):
    listing = box.host.check_output(f"ls -d /opt/dlbox/{name}/lib/*/site-packages/*.dist-info")
    return dict(line.rpartition("/")[2].removesuffix(".dist-info").split("-") for line in listing.split())


def test_pascal_and_volta_on_ubuntu(lab):
    box = lab.host("ubuntu", "titanv-1060", torch=True)
    run = lab.converge(box)

    packages = box.packages()
    assert packages["nvidia-driver-580"] == "580.142-0ubuntu0.24.04.1"
    assert {"linux-modules-nvidia-580-generic", "linux-headers-generic", "cuda-toolkit-12-9"} <= packages.keys()
    assert "nvidia-dkms-580" not in packages
    assert box.sh(f"modinfo -k {UBUNTU_KERNEL} -F license nvidia") == "NVIDIA"
    assert "blacklist nova_core" in box.sh(
        f"unmkinitramfs /boot/initrd.img-{UBUNTU_KERNEL} /run/x; find /run/x -name 'dlbox*' -exec cat {{}} +"
    )
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.9"
    assert box.host.file("/usr/local/cuda/include/cudnn_version.h").contains("CUDNN_MINOR 10")
    assert box.loaded("libcudnn.so.9") == "9.10.2"
    assert box.loaded("libcudart.so.12") == "12.9.1"
    assert box.loaded("libcuda.so.1") == "580.142"
    login = box.host.check_output("bash -lc 'echo $CUDA_HOME $(command -v nvcc) ${LD_LIBRARY_PATH-unset}'")
    assert login == "/usr/local/cuda /usr/local/cuda/bin/nvcc unset"

    assert venv_packages(box, "tensorflow")["nvidia_cudnn_cu12"] == "9.10.2.21"
    assert venv_packages(box, "torch")["torch"] == "2.14.1+cu126"
    assert box.host.check_output("tensorflow-python -c 'import tensorflow as t; print(t.__version__)'") == "2.22.1"
    assert box.host.run(". /opt/dlbox/torch/bin/activate; python -c 'import torch'").succeeded
    assert box.host.run("torch-python -c 'import tensorflow'").failed

    assert "nouveau still holds the cards. Reboot." in run.log
    log = [json.loads(line) for line in box.host.file("/var/log/dlbox/changes.jsonl").content_string.splitlines()]
    assert {(entry["format"], entry["status"]) for entry in log} == {(1, 0)}
    assert "install CUDA 12.9" in [entry["change"] for entry in log]

    # Newer drivers and cuDNNs are on offer, and none of them runs these cards.
    box.apt("dist-upgrade")
    assert box.packages() == packages

    box.boot("580.142")
    lab.mirror.requests.clear()
    run = lab.deploy(box, installers=False).ok()  # this mirror has no micromamba, which each run would ask for
    assert run.changed == []
    assert "Reboot" not in run.log
    assert lab.mirror.requests == []


def test_debians_own_packages_get_a_cuda_folder(lab):
    box = lab.host("debian", "x99-4x1080")
    lab.converge(box)

    assert box.packages()["nvidia-kernel-dkms"] == "550.163.01-2"
    assert box.sh(f"modinfo -k {DEBIAN_KERNEL} -F version nvidia-current") == "550.163.01"
    assert "release 12.4" in box.host.check_output("/usr/local/cuda/bin/nvcc --version")
    for name in ("include/cuda.h", "include/cudnn.h", "lib64/libcudart.so", "lib64/libcudnn.so"):
        assert box.host.file(f"/usr/local/cuda/{name}").is_symlink
        assert box.host.file(f"/usr/local/cuda/{name}").exists
    assert box.loaded("libcudnn.so.9") == "9.10.2"
    assert box.loaded("libcuda.so.1") == "550.163.01"
    assert not box.host.file("/etc/apt/sources.list.d/dlbox-cuda.sources").exists

    # What a release upgrade does: the same files, of another version.
    box.sh("sed -i s/12040/12060/ /usr/include/cuda.h")
    lab.converge(box)
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.6"
    assert not box.host.file("/usr/local/cuda-12.4").exists
    assert box.loaded("libcudnn.so.9") == "9.10.2"


def test_blackwell_on_debian_takes_nvidias_driver(lab):
    box = lab.host("debian", "rtx5090", torch=True, tensorflow=False)
    lab.converge(box)

    assert box.packages()["nvidia-kernel-open-dkms"] == "595.58.03-1"
    assert box.sh(f"modinfo -k {DEBIAN_KERNEL} -F license nvidia") == "Dual MIT/GPL"
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-13.1"
    assert box.loaded("libcudnn.so.9") == "9.14.0"
    assert venv_packages(box, "torch")["torch"] == "2.16.0"


def test_a_dry_run_lists_the_changes_and_makes_none(lab):
    box = lab.host("ubuntu", "rtx4090")
    before = box.disk()
    run = lab.deploy(box, flags=["--dry"]).ok()

    assert box.disk() == before
    for step in ("repositories", "driver", "toolkit", "cuDNN", "loader", "frameworks"):
        assert any(step in name for name in run.changed)
    assert "would install driver 595.58.03 (open, pre-signed)" in run.log
    plan = command("dlbox", "plan", lab.inventory(box), "--json").ok().json["hosts"][box.name]
    assert (plan["driver"], plan["cuda"], plan["cudnn"]) == ({"branch": 595, "module": "open"}, "12.9", "9.14")
    assert box.disk() == before


def test_bad_hosts_are_refused_untouched_while_the_others_finish(lab):
    good = lab.host("ubuntu", "rtx4090", tensorflow=False)
    clash = lab.bare("pascal-blackwell")
    pinned = lab.bare("gtx1080ti", cuda="13.0")
    typo = lab.bare("gtx1080ti", cudaa="12.9")
    untouched = [clash, pinned, typo, lab.bare("vfio"), lab.bare("no-gpu")]
    before = [box.disk() for box in untouched]

    for flags in (["--dry"], ["-y"]):
        run = lab.deploy(good, *untouched, flags=flags)
        assert run.status == 1
        summary = run.log.partition("--> Summary:")[2]
        assert (
            "GTX 1080 Ti (01:00.0) needs the proprietary module, and the RTX 5090 (02:00.0) needs the open" in summary
        )
        assert "CUDA 12.9 is the last that can target the GTX 1080 Ti" in summary
        assert "Did you mean dlbox_cuda?" in summary
        assert "kept for a virtual machine" in summary
        assert "there is no NVIDIA card" in summary
    assert sorted(run.json["results"]["failed_hosts"]) == sorted(box.name for box in (clash, pinned, typo))
    assert [box.disk() for box in untouched] == before
    assert good.loaded("libcudnn.so.9") == "9.14.0"

    plans = command("dlbox", "plan", lab.inventory(good, clash), "--json")
    assert plans.status == 1
    assert [plan["ok"] for plan in plans.json["hosts"].values()] == [True, False]


def test_an_old_release_is_refused(lab):
    box = lab.bare()
    box.write("/usr/lib/os-release", 'ID=ubuntu\r\nVERSION_ID="18.04"\r\n')
    assert "ubuntu18.04 is past its end of life" in lab.refused(box)


def test_too_little_disk_is_refused(lab):
    box = lab.host("ubuntu")
    box.mount_small("/opt", "100m")
    assert "/opt has 0.1 GB free, and this run needs about 6.5 GB there" in lab.refused(box)


def test_a_plain_ssh_host_gets_sudo_by_itself_and_sees_other_operations(lab):
    box = lab.host("ubuntu", tensorflow=False)
    box.name = box.sandbox.name
    box.data["ssh_config_file"] = str(box.sandbox.folder / "ssh_config")
    box.data["ssh_known_hosts_file"] = str(box.sandbox.folder / "known_hosts")
    playbook = lab.folder / "mine.py"
    playbook.write_text(
        "from pyinfra.operations import server\n"
        "from dlbox.deploys import dl_box, loader\n"
        "dl_box()\n"
        "server.shell(commands='rm /etc/profile.d/dlbox-cuda.sh', _sudo=True)\n"
        "loader()\n"
    )
    for _ in range(2):
        lab.deploy(box, playbook=str(playbook)).ok()
        assert box.host.file("/etc/profile.d/dlbox-cuda.sh").exists

    box.sh("rm /etc/profile.d/dlbox-cuda.sh")
    box.data |= {"_sudo": True, "_use_sudo_login": True}
    assert lab.deploy(box, playbook="loader").ok().changed

    box.data["_sudo_password"] = "wrong"
    log = lab.deploy(box).log
    assert "could not be read as root" in log and "incorrect password" in log


def test_sudos_password_is_in_no_file_and_on_no_command_line(lab):
    box = lab.provisioned()
    box.sh("rm /etc/profile.d/dlbox-cuda.sh; touch /run/seen; chmod 666 /run/seen")
    box.write("/home/lab/.bashrc", "cat /proc/$$/cmdline >>/run/seen\n")
    box.mount("-t", "tmpfs", "-o", "noexec", "none", "/tmp")
    run = lab.deploy(box, flags=["-y", "-vvv"]).ok()
    seen = box.sh("cat /run/seen")
    assert run.changed and "eval" in seen and "battery" not in seen + run.log

    # A host of the fleet whose sudo wants none is not sent it as a command.
    box.sh("rm /etc/profile.d/dlbox-cuda.sh; echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab")
    box.data["_sudo_password"] = "touch /root/ran"
    assert lab.deploy(box).ok().changed and box.sh("ls /root") == ""


def test_a_silent_failure_is_told_from_a_lost_connection(lab):
    box = lab.provisioned()
    box.sh("ldconfig -f /dev/null")
    box.program("ldconfig", '[ $# != 0 ] || exit 3; exec /sbin/ldconfig "$@"')
    log = lab.deploy(box, playbook="loader").log
    assert "It ended with status 3, and printed nothing" in log and "connection" not in log
    box.program("ldconfig", '[ $# != 0 ] || pkill -KILL -u lab sshd; exec /sbin/ldconfig "$@"')
    assert "The connection was lost" in lab.deploy(box, playbook="loader").log
    box.sh("usermod -s /bin/false lab")
    assert "failed and printed nothing" in lab.deploy(box, playbook="loader").log

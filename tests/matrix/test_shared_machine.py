"""Other people's jobs, files and secrets, and the faults of a machine that has been in use for years."""

import json

import pytest

from box import wait_for
from installed import command
from standins import packages
from standins.build import Deb, library_files, tar

pytestmark = pytest.mark.matrix


def by_hand(root, version):
    major, minor = version.split(".")
    files = {
        f"{root}/bin/nvcc": "#!/bin/sh\necho patched\n",
        f"{root}/include/cuda.h": f"#define CUDA_VERSION {major}0{minor}0\n",
    }
    return files | library_files(f"{root}/lib64", "libcudart", int(major), f"{version}.0")


def test_a_job_is_told_by_what_it_holds_and_nothing_is_taken_from_under_it(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.start_job("/usr/bin/plasma_sim", "/dev/nvidia-uvm")
    for settings in ({"driver": 580}, {"driver": None, "cudnn": "9.3"}, {"cudnn": None, "cuda": "13"}):
        summary = lab.deferred(box, **settings).partition("--> Summary:")[2]
        assert "deferred." in summary and "plasma_sim (" in summary and "gnome-shell" not in summary

    # What takes nothing away goes ahead, and an upgrade leaves the libraries.
    box.apt(
        "--allow-downgrades install "
        + " ".join(f"libcudnn9-{part}cuda-12=9.10.2.21-1" for part in ("", "dev-", "headers-"))
    )
    lab.deploy(box, cuda=None, cuda_extra="13.0", tensorflow="2.20", upgrade=True).ok()
    assert box.loaded("libcudnn.so.9") == "9.10.2" and box.host.package("cuda-toolkit-13-0").is_installed

    job = "import time; time.sleep(900)"
    box.sh(f"pkill plasma_sim; setsid /opt/dlbox/tensorflow/bin/python -c '{job}' </dev/nvidia0 >/dev/null 2>&1 &")
    assert "To install TensorFlow 2.22.1" in lab.deferred(box, tensorflow="2.22", upgrade=False)


def test_each_toolkit_keeps_loading_with_its_own_cudnn(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    old = "/usr/local/cuda-12.9/lib64/libcudnn.so"
    file = box.sh(f"md5sum <{old}")
    first = box.sh("realpath /opt/dlbox/tensorflow")
    lab.converge(box, cuda="13", tensorflow="2.20")
    box.sh(f"cd {first}/lib/*/site-packages; mkdir pandas-2.3.dist-info")
    assert "libcudnn9-cuda-13" in box.packages() and "libcudnn9-cuda-12" not in box.packages()
    assert (box.loaded("libcudart.so.12"), box.loaded("libcudart.so.13")[:2]) == ("12.9.1", "13")
    assert box.sh(f"realpath {old}").startswith("/opt/dlbox/cudnn/copy-9.14") and box.sh(f"md5sum <{old}") == file
    assert box.sh("find /usr/local/cuda-12.9/ -xtype l") == ""

    # The venv with pandas stays, and so does whatever a program runs from.
    box.sh("cd /usr/local/cuda-12.9; setsid sleep 900 >/dev/null 2>&1 &")
    assert "someone added pandas" in lab.dlbox("prune", box, "--dry").ok().stdout
    lab.deploy(box, tensorflow="2.22").ok()  # which takes that venv again
    disk, shown = box.disk(), lab.dlbox("prune", box, "--dry").ok().stdout
    assert "delete the old venv /opt/dlbox/venvs/tensorflow-2.20" in shown and " kB" in shown and box.disk() == disk
    assert "/usr/local/cuda-12.9 stays, for a running program" in shown
    box.sh("pkill -x sleep")
    lab.dlbox("prune", box, "-y").ok()
    assert box.sh("ls /opt/dlbox/venvs | wc -l; find /var/backups/dlbox -name '*.deb'; ls /opt/dlbox/cudnn") == "1"
    assert "pandas" in box.sh("ls /opt/dlbox/tensorflow/lib/*/site-packages")
    assert not box.host.file("/usr/local/cuda-12.9").exists and lab.deploy(box).ok().changed == []
    assert "pruned or deleted" in lab.refused(box, playbook="undo")


def test_toolkits_and_files_that_people_put_there_by_hand(lab):
    box = lab.host("ubuntu", "rtx4090", tensorflow=False, cuda="12.8")
    box.mount_small("/usr/local/cuda", "1m")
    box.write("/usr/local/cuda/12.4/notes", "mine")
    assert "A filesystem is mounted on /usr/local/cuda" in lab.refused(box)
    assert box.sh("cat /usr/local/cuda/12.4/notes") == "mine"

    box = lab.host("ubuntu", "rtx4090", tensorflow=False)
    conf = {"/etc/ld.so.conf.d/cuda.conf": "/usr/local/cuda/lib64\n"}
    box.unpack(by_hand("/usr/local/cuda", "11.8") | by_hand("/usr/local/cuda-12.9", "12.9") | conf)
    assert "would be installed over /usr/local/cuda-12.9" in lab.refused(box, cuda="12.9", cuda_source="nvidia")
    theirs = library_files("/usr/local/cuda-12.9/lib64", "libcudnn", 8, "8.9.7")
    box.unpack(theirs | {"/usr/local/cuda-12.9/include/cudnn_frontend.h": "mine"})
    lab.converge(box, cuda_source=None)
    assert [box.loaded(name) for name in ("libcudart.so.11", "libcudnn.so.8", "libcudnn.so.9")] == [
        "11.8.0",
        "8.9.7",
        "9.14.0",
    ]
    assert box.sh("/usr/local/cuda/bin/nvcc; cat /usr/local/cuda/include/cudnn_frontend.h") == "patched\nmine"


def test_secrets_modes_and_locks(lab):
    archive = lab.folder / "cudnn-linux-x86_64-8.9.7.29_cuda12-archive.tar.gz"
    archive.write_bytes(tar(packages.cudnn_tree("8.9.7.29", "cudnn-archive")))
    secret = lab.mirror.url.replace("//", "//ada:hunter2@")
    box = lab.server("ubuntu", "rtx4090", cuda_mirror=f"{secret}/cuda", proxy=secret, cudnn_archive=str(archive))
    box.sh("sed -i 's#//#//ada:hunter2@#' /etc/apt/sources.list; chmod 600 /etc/apt/sources.list")
    box.write("/etc/sudoers.d/umask", "Defaults umask=0027\nDefaults umask_override\n", "440")
    run = lab.converge(box, flags=["-y", "--diff", "-vvv"])
    assert (
        "hunter2"
        not in run.log + run.stdout + lab.dlbox("history", box).stdout + lab.dlbox("report", box, "--json").stdout
    )
    assert (
        box.host.run("grep -rlsI hunter2 /etc /var/log /var/lib/dlbox* /var/backups /opt /run /var/cache/dlbox").stdout
        == ""
    )
    assert box.loaded("libcudnn.so.8") == "8.9.7" and box.host.run("tensorflow-python -c 'import tensorflow'").succeeded
    locks = box.sh("ls /run/dlbox*.lock /var/cache/dlbox/*.lock /var/cache/dlbox/uv/.lock").split()
    assert len(locks) >= 4 and [lock for lock in locks if box.host.run(f"flock -n {lock} true").succeeded] == []


def test_no_false_answers(lab):
    box = lab.provisioned("ubuntu", "x99-4x1080")
    box.sh("rm -r /opt/dlbox/tensorflow/lib/*/site-packages/tensorflow")
    xid = "[ 9.1] NVRM: Xid (PCI:0000:03:00): {}, pid=7, name=python"
    box.write(
        "/usr/local/sbin/dmesg", f"#!/bin/sh\nyes '{xid.format(13)}' | head -n 6000; echo '{xid.format(48)}'\n", "755"
    )
    found = lab.findings(box)
    assert "venv-broken" in {one["code"] for one in found} and "Xid 48" in str(found)

    box.sh("rm /usr/local/sbin/dmesg /opt/dlbox/tensorflow")
    box.data["dlbox_tensorflow"] = False
    box.sh("sed -i -E 's#:[0-9]+/#:9/#' /etc/apt/sources.list.d/ubuntu.sources")
    assert [one["code"] for one in lab.findings(box) if one["code"] in ("no-network", "source-dead")] == ["no-network"]

    box.install_card()
    box.host.check_output("echo 'exec sh' >.bash_profile")
    lab.dlbox("bench", box).ok()
    box.sh("cd /var/lib/dlbox/benchmarks; cp 000001-* 2026-12-baseline.json")
    box.write("/etc/standin-card/wrong", "1")
    assert lab.dlbox("bench", box, "--json").json["hosts"][box.name]["verdict"] == "failed"


def test_faults_are_survived_or_named(lab):
    box = lab.provisioned()
    box.write("/tmp/tcsh.deb", Deb("tcsh", "1").build())
    box.sh('dpkg -i /tmp/tcsh.deb; printf \'{"format": 1, "ru\' >>/var/log/dlbox/changes.jsonl')
    status = "Status: install reinstreq half-installed"
    box.sh(f"sed -i '/^Package: cuda-nvcc-12-9$/,/^$/s/^Status:.*/{status}/' /var/lib/dpkg/status")
    box.sh("rm /usr/local/cuda-12.9/bin/nvcc")
    box.mount_small("/tmp", "4k")
    box.sh("cat /dev/zero >/tmp/full || true")
    box.write("/home/lab/.bashrc", b"printf 'Gr\\374\\337 Gott'\n")
    run = command("pyinfra", "-y", lab.inventory(box), "deploys/dl_box.py")
    (box.sandbox.folder / "upper/home/lab/.bashrc").write_text("")
    assert run.status == 0 and box.sh("dpkg --audit") == "" and box.host.file("/usr/local/cuda/bin/nvcc").exists, (
        run.log
    )
    assert "CUDA_HOME /usr/local/cuda" in box.sh("cat /etc/csh/login.d/*")
    lines = box.sh("cat /var/log/dlbox/changes.jsonl").splitlines()
    assert json.loads(lines[lines.index('{"format": 1, "ru') + 1])["status"] == 0

    box.mount("--bind", "-o", "ro", "/usr/local", "/usr/local")
    assert "/usr/local cannot be written, since its disk is read-only" in lab.refused(box, cuda="12.8")
    box.mount_small("/var/log", "4k")
    box.sh("cat /dev/zero >/var/log/full || true; rm /etc/profile.d/dlbox-cuda.sh")
    assert "/var/log/dlbox cannot be written, since its disk is full" in lab.refused(box, cuda=None)


def test_an_upload_to_a_frozen_host_ends(lab):
    (file := lab.folder / "bazel").write_bytes(bytes(50_000_000))
    box = lab.host("ubuntu", bazel="7.4.1", bazel_file=str(file), bazel_sha256="0" * 64, read_timeout=8)
    with lab.launch(box, playbook="bazel") as controller:
        arriving = box.sandbox.folder / "upper/var/lib/dlbox/incoming-0000000000000000/file"
        wait_for(lambda: arriving.exists() and arriving.stat().st_size)
        box.sh("pkill -STOP -o -u lab sshd")
        log = controller.stderr.read()
    assert controller.returncode == 1 and "did not answer within 8 s" in log, log


def test_the_journal_is_bounded(lab):
    box = lab.provisioned()
    box.sh("""
        cd /var/lib/dlbox-journal; mkdir -p /var/backups/dlbox/$(cat runs)/var/cache/apt/archives
        for n in $(seq 99); do mkdir -p 20260101T000000Z-$n/1/1; echo 20260101T000000Z-$n >>runs; done
        for n in $(seq 49); do echo replaced >20260101T000000Z-$n/1/1/kind; done
        rm /etc/profile.d/dlbox-cuda.sh
    """)
    first = box.sh("head -n 1 /var/lib/dlbox-journal/runs")
    lab.deploy(box).ok()
    assert box.sh(f"ls -d /var/lib/dlbox-journal/2* | wc -l; find /var/backups -path '*{first}*/archives'") == "99"
    assert "install CUDA 12.9" in lab.dlbox("history", box).ok().stdout

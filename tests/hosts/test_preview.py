"""The preview. Every other test's real runs are held to theirs as well, by previews.py."""

import re

import pytest

import previews
from installed import command
from standins.build import Deb


def section(log):
    return log.partition("--> Preview:")[2].partition("--> Summary:")[0]


def test_a_dry_run_lists_what_the_real_run_then_does(lab):
    box = lab.host("ubuntu", "rtx4090", proxy=lab.mirror.url.replace("//", "//ada:hunter2@"))
    twin, before = lab.clone(box), box.disk()
    run = command("pyinfra", "-y", "--dry", "--diff", "-v", lab.inventory(box, twin), "deploys/dl_box.py").ok()
    shown = section(run.log)
    assert box.disk() == before and box.sh("find /run /var/tmp -name 'dlbox*' -o -name 'tmp.*'") == ""
    assert f"{box.name}, {twin.name}:" in shown and shown.count("add cuda-nvcc-12-9 12.9.1-1") == 1
    assert re.search(r"\d+ kB to download, and \d+ kB more on the disk", shown) and "need a reboot" in run.log
    assert "| +blacklist nouveau" in shown and "***@" in shown and "hunter2" not in run.log

    real = previews.promise(previews.printed(lab.deploy(box).ok().log, box.name))
    assert previews.promise(shown.splitlines()) == real and len(real.packages) > 20
    assert "nothing to change" in section(lab.deploy(box, flags=["--dry"]).ok().log)


def test_a_deferred_or_refused_host_shows_its_whole_list(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.start_job()
    run = lab.deploy(box, flags=["--dry"], driver=580, cuda="13")
    shown = section(run.log)
    assert run.status == 3 and "remove libcudnn9-cuda-12 9.14" in shown and "remove nvidia-driver-595-open" in shown
    assert "point /usr/local/cuda at CUDA 13" in shown
    assert re.search(
        r"deferred\..* train \(\d+, of root, on /dev/nvidia0, for \d+ \w+, running `/tmp/train 900`\)", run.log
    )

    box.sh("pkill train; apt-mark hold nvidia-driver-595-open")
    assert "on hold: nvidia-driver-595-open" in lab.refused(box)
    box.write("/tmp/app.deb", Deb("simulator", "1", depends="libcudnn9-cuda-12").build())
    box.sh("apt-mark unhold nvidia-driver-595-open; dpkg -i /tmp/app.deb")
    box.fake_reboots()
    assert "apt would also remove simulator" in lab.refused(box, flags=["--dry"], reboot=True)


def test_every_change_is_journalled_with_what_it_replaced(lab):
    box = lab.provisioned()
    box.write("/etc/profile.d/dlbox-cuda.sh", "mine\n", "640")
    lab.deploy(box).ok()
    entry = box.sh("ls -dt /var/lib/dlbox-journal/*/1 | head -n 1")
    assert '"format": 1' in box.sh(f"cat {entry}/change.json") and box.host.run(f"ls {entry}").failed
    assert box.sh(f"cd {entry}/1; cat path copy; stat -c %a copy") == "/etc/profile.d/dlbox-cuda.shmine\n640"

    box.sh("rm /etc/profile.d/dlbox-cuda.sh")
    box.mount("-t", "tmpfs", "-o", "ro", "none", "/var/lib/dlbox-journal")
    assert "/var/lib/dlbox-journal cannot be written, since its disk is read-only" in lab.refused(box)


def test_a_preview_counts_what_is_alike_unless_it_is_asked_for_all(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.fake_reboots()
    links = box.sh("find /usr/local/cuda/ -name '*cudnn*' -type l -print -delete").splitlines()
    box.data |= {"dlbox_driver": 580, "dlbox_reboot": True}
    short, whole = (lab.dlbox("deploy", box, "--dry", *flags).ok().stdout for flags in ([], ["-v"]))
    assert len(links) > 3 and f"make {len(links)} links in /usr/local/cuda-12.9\n" in short
    assert "libcudnn.so" not in short and whole.count(" -> /usr/") == len(links)
    removed = re.findall(r"(?m)^ +remove ([a-z]\S+) \d", whole)
    assert len(removed) > 10 and f"remove {len(removed)} packages: {', '.join(removed)}\n" in short
    assert re.search(r"add \d+ packages: \S+, \S+, \S+ and \d+ more\n", short)
    assert lab.dlbox("deploy", box, "--dry", "--json").json["hosts"][box.name]["preview"][1] in whole


@pytest.mark.parametrize("setting", ["torch_mirror", "pip_index"])
def test_an_index_that_cannot_be_reached_is_found_before_anything_changes(lab, setting):
    box = lab.host("ubuntu", "gtx1080ti", torch=True, tensorflow=False, **{setting: "http://127.0.0.1:9/none"})
    for flags in (["--dry"], ["-y"]):
        said = lab.refused(box, flags=flags)
        assert "cannot fetch http://127.0.0.1:9/none/" in said and f"name a mirror in dlbox_{setting}" in said

"""Taking a run back, and leaving."""

import subprocess

from box import wait_for
from installed import BIN, command
from standins.build import Deb
from standins.ubuntu import HWE, kernel
from workstation import has_driver, libraries, update, workstation


def runs(lab, box):
    return lab.dlbox("history", box, "--json").ok().json["hosts"][box.name]["runs"]


def test_a_change_of_cuda_is_undone_and_so_is_the_undo(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.sh("echo /opt/mine >>/etc/ld.so.conf.d/cuda.conf; chown lab /etc/ld.so.conf.d/cuda.conf")
    before = box.state()
    lab.deploy(box, cuda="13", tensorflow="2.20").ok()
    after = box.state()
    assert "install CUDA 13.2" in [change["change"] for change in runs(lab, box)[-1]["changes"]]

    shown = lab.dlbox("undo", box, "--dry").ok().stdout
    assert "remove cuda-nvcc-13-2" in shown and "add libcudnn9-cuda-12" in shown and "dlbox_cuda = '13'" in shown
    box.start_job()
    assert "deferred." in lab.deferred(box, playbook="undo")
    box.sh("pkill train; cp -p /etc/ld.so.conf.d/cuda.conf /run/conf; echo /opt/new >>/etc/ld.so.conf.d/cuda.conf")
    assert "has changed /etc/ld.so.conf.d/cuda.conf" in lab.refused(box, playbook="undo")
    box.sh("cp -p /run/conf /etc/ld.so.conf.d/cuda.conf")
    assert box.state() == after

    lab.deploy(box, playbook="undo").ok()
    assert box.state() == before
    *_, undone, undo = runs(lab, box)
    assert undone["undone"]
    lab.dlbox("undo", box, "-y", "--run", undo["run"]).ok()
    assert box.state() == after and not runs(lab, box)[-3]["undone"]


def test_an_update_is_undone_after_the_archive_has_dropped_the_old_driver_even_if_killed(lab):
    box = workstation(lab, "ubuntu-drivers")
    lab.deploy(box, playbook="driver").ok()
    before = box.state()
    lab.mirror.go_to(2)
    lab.deploy(box, playbook="driver", driver_updates=True, reboot=True).ok()
    has_driver(box, "580.142", kernel(2, HWE))

    box.write(
        "/usr/local/sbin/dpkg", '#!/bin/sh\nrm "$0"; touch /root/begun; sleep 1; exec /usr/bin/dpkg "$@"\n', "755"
    )
    with subprocess.Popen([BIN / "dlbox", "undo", "-y", lab.inventory(box)]) as controller:
        wait_for(lambda: (box.sandbox.folder / "upper/root/begun").exists() or controller.poll() is not None)
        controller.kill()
    assert "changed, in run" in lab.dlbox("undo", box, "-y").ok().stdout
    has_driver(box, "580.126.09", kernel(1, HWE))
    assert box.state() == before


def test_a_host_of_the_first_release_is_let_go(lab):
    box = lab.host("ubuntu", tensorflow=False)
    lab.deploy(box, release=lab.first_release).ok()
    (run,) = runs(lab, box)
    assert not run["journalled"] and "is not in the journal" in lab.dlbox("undo", box, "--run", run["run"]).stdout

    packages, files = box.packages(), libraries(box)
    lab.converge(box, playbook="unmanage")
    assert box.sh("apt-mark showhold; ls /etc/apt/preferences.d; apt-cache policy | sed '1,/^Pinned/d'") == ""
    update(box, "full-upgrade", "autoremove")
    assert (box.packages(), libraries(box), box.loaded("libcudnn.so.9")) == (packages, files, "9.10.2")


PROFILE = "/etc/profile.d/dlbox-cuda.sh"


def with_a_small_run(lab, *boxes):
    """Give each host a last run that has only written PROFILE."""
    for box in boxes:
        box.sh(f"rm {PROFILE}")
    lab.deploy(*boxes).ok()


def test_an_undo_that_is_killed_in_its_last_step_goes_no_further(lab, monkeypatch):
    box = lab.provisioned()
    with_a_small_run(lab, box)
    packages = box.packages()
    box.program("ldconfig", '[ $# != 0 ] || { rm "$0"; touch /root/begun; sleep 1; }; exec /sbin/ldconfig "$@"')
    with subprocess.Popen([BIN / "dlbox", "undo", "-y", lab.inventory(box)]) as controller:
        wait_for((box.sandbox.folder / "upper/root/begun").exists)
        controller.kill()
    wait_for(lambda: runs(lab, box)[-2]["undone"])

    # It may be another admin who runs it again.
    monkeypatch.setenv("XDG_DATA_HOME", str(lab.folder / "other"))
    assert "is undone" in command("dlbox", "undo", lab.inventory(box)).ok().stdout and box.packages() == packages
    assert "would undo: install driver" in lab.dlbox("undo", box, "--dry").stdout


def test_an_undo_with_no_name_reverses_the_fleets_last_run_only(lab):
    first, second, other = (lab.provisioned() for _ in range(3))
    with_a_small_run(lab, first, second)
    untouched, inventory = other.disk(), lab.inventory(first, second, other)
    second.sh(f"cp -p {PROFILE} /run/profile; echo >>{PROFILE}")
    assert command("dlbox", "undo", "-y", inventory).status == 1 and not first.host.file(PROFILE).exists

    finished = first.disk()
    second.sh(f"cp -p /run/profile {PROFILE}")
    second.sandbox.stop()
    down = lab.folder / "down.py"
    down.write_text(f"hosts = {[(first.name, first.data), ('127.0.0.1', {'ssh_port': 9})]!r}\n")
    for arguments in (("dlbox", "undo", "-y", down), ("pyinfra", "-y", down, "deploys/undo.py")):
        run = command(*arguments)
        assert run.status == 1 and "The fleet's last run is not known" in run.log + run.stdout
    second.sandbox.start(tied=True)
    command("pyinfra", "-y", inventory, "deploys/undo.py").ok()
    assert not second.host.file(PROFILE).exists and (first.disk(), other.disk()) == (finished, untouched)


def test_zeros_that_a_power_cut_left_in_the_journal_lose_no_run(lab):
    box = lab.provisioned()
    with_a_small_run(lab, box)
    before = [run["run"] for run in runs(lab, box)]
    box.sh("cd /var/lib/dlbox-journal; truncate -s -22 runs; truncate -s +22 runs /var/log/dlbox/changes.jsonl")
    for _ in range(2):
        with_a_small_run(lab, box)
    after = runs(lab, box)
    assert [run["run"] for run in after[:-2]] == before and all(run["journalled"] for run in after)
    lab.dlbox("undo", box, "-y", "--run", before[-1]).ok()
    assert not box.host.file(PROFILE).exists


def test_a_venv_is_put_aside_on_its_own_disk(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    before = box.sh("realpath /opt/dlbox/tensorflow")
    lab.deploy(box, tensorflow="2.20", torch=False).ok()
    box.sh("head -c 5M /dev/zero >/opt/dlbox/tensorflow/large.pyc")
    box.mount_small("/var/backups", "1m")
    said = lab.dlbox("undo", box, "-y").ok().log
    assert box.sh("realpath /opt/dlbox/tensorflow; ls /opt/dlbox/venvs | wc -l") == f"{before}\n1"
    assert "for as long as dlbox_tensorflow = '2.20'." in said
    lab.dlbox("prune", box, "-y").ok()
    assert box.sh("find /opt/dlbox -name large.pyc") == ""


def test_other_packages_of_a_run_keep_their_updates_and_their_data(lab):
    def publish(*debs):
        lab.mirror.archive("extra", "any", debs, ["main"])
        box.sh("apt-get -qq update")

    box = workstation(lab, "ubuntu-drivers")
    key = "/usr/share/keyrings/ubuntu-archive-standin.gpg"
    box.write("/etc/apt/sources.list.d/extra.list", f"deb [signed-by={key}] {lab.mirror.url}/extra any main\n")
    publish(Deb("libtls", "1"), Deb("mailer", "1", depends="libtls"), Deb("editor", "1"))
    box.apt("install mailer editor")
    lab.deploy(box).ok()

    lab.mirror.go_to(2)
    database = Deb("libvirt-db", "1", postrm='[ "$1" != purge ] || rm -r /srv/machines')
    publish(Deb("libtls", "2"), Deb("mailer", "2", depends="libtls (>= 2)"), Deb("editor", "2"), database)
    lab.deploy(box, upgrade=True, driver_updates=True, reboot=True, packages="libvirt-db").ok()
    box.write("/srv/machines/thesis", "mine")
    publish(Deb("libtls", "2"), Deb("mailer", "3", depends="libtls (>= 2)"), Deb("editor", "2"))
    box.apt("install mailer")

    said = lab.dlbox("undo", box, "-y").ok().log
    assert "stay: libtls, mailer" in said and "dlbox_tensorflow" not in said
    has_driver(box, "580.126.09", kernel(1, HWE))
    assert [box.packages().get(name) for name in ("libtls", "mailer", "editor", "libvirt-db")] == ["2", "3", "1", None]
    assert box.sh("cat /srv/machines/thesis") == "mine"


def test_the_old_packages_are_on_the_disk_before_they_are_replaced(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    box.program("sync", 'printf "%s\\n" "$@" >>/root/synced; exec /usr/bin/sync "$@"')
    box.write("/etc/apt/apt.conf.d/witness", 'DPkg::Pre-Invoke { "cp -n /root/synced /root/synced-in-time"; };')
    lab.deploy(box, playbook="cudnn", cudnn="9.3").ok()
    debs = box.sh("cat /var/lib/dlbox-journal/$(tail -n 1 /var/lib/dlbox-journal/runs)/*/packages.debs").split()
    needed = {*debs, debs[0].rpartition("/")[0], "/var/lib/dlbox-journal/runs"}
    assert needed <= set(box.sh("cat /root/synced-in-time").split())

"""Holds, windows, and what counts as idle."""

import shlex
import time

import pytest

from box import wait_for
from workstation import cuda_works, workstation


@pytest.fixture
def box(lab):
    """A desktop that may be rebooted, and whose driver's update is in the archive."""

    def make():
        box = workstation(lab, "ubuntu-drivers", month=2)
        lab.deploy(box).ok()
        return box

    box = lab.from_template("due-for-update", make)
    box.start_next_kernel()
    box.fake_reboots()
    box.data |= {"dlbox_reboot": True, "dlbox_driver_updates": True}
    lab.mirror.go_to(3)
    return box


def summary(lab, box):
    return lab.dlbox("status", box, "--json").ok().json["hosts"][box.name]["summary"]


def test_a_hold_is_placed_shown_honoured_and_released(lab, box):
    assert box.run_as("kim", "dlbox-hold 3 days 'camera-ready <b>\033[2J'")[0] == 0
    assert "at most 14 days" in box.run_as("kim", "dlbox-hold 3w thesis")[1]
    assert [box.run_as("kim", f"dlbox-hold {typed}")[0] for typed in ("3 thesis", "3d", "0 why")] == [2, 2, 2]
    name = box.run_as("noor", "dlbox-hold list")[1].split()[0]
    assert "Only they or root" in box.run_as("noor", f"dlbox-hold release {name}")[1]
    assert "no hold" in box.run_as("noor", "dlbox-hold release")[1]

    # Midnight may have passed since the hold was placed.
    days = box.sh("date -d '3 days' '+%a %d %b'; date -d '3 days 5 minutes ago' '+%a %d %b'").splitlines()
    wordings, said = [f"""kim's hold ("camera-ready <b> [2J", until {day}""" for day in days], summary(lab, box)
    shown = next((one for one in wordings if one in said), None)
    assert shown, said
    lab.dlbox("report", box, "-o", lab.folder / "fleet.html")
    assert "camera-ready &lt;b&gt;" in (lab.folder / "fleet.html").read_text()
    before = box.packages()
    assert shown in lab.deploy(box).waits().log
    assert shown in lab.deferred(box, driver_updates=False, cuda_extra="11.8")
    assert (
        shown in lab.dlbox("undo", box, "-y", "--run", box.sh("head -n 1 /var/lib/dlbox-journal/runs")).waits().stdout
    )
    assert box.packages() == before and not box.reboots

    assert box.run_as("kim", "dlbox-hold release")[0] == 0
    lab.deploy(box, driver_updates=True, cuda_extra=None).ok()
    assert len(box.reboots) == 1 and cuda_works(box)


def test_a_hold_ends_by_itself(lab, box):
    assert box.run_as("kim", "dlbox-hold -- sh -c 'dlbox-hold list; exit 7'")[0] == 7
    assert box.run_as("kim", "dlbox-hold 2h sweep -- dlbox-hold list")[1].endswith(': "sweep"')
    assert [box.run_as("kim", f"dlbox-hold {one}")[0] for one in ("15d -- true", "1M why", "-- absent")] == [2, 2, 127]
    box.start_as("kim", "dlbox-hold 'long download' -- tail -f /dev/null")
    wait_for(lambda: "long download" in box.run_as("noor", "dlbox-hold")[1])
    assert "while process" in summary(lab, box)
    box.sh("pkill -9 -u kim tail")
    box.run_as("kim", "dlbox-hold 1s soon")
    # A link that is made by hand gets no more than the limit, and other files are no holds.
    box.run_as("noor", "sh -c 'cd /var/lib/dlbox-holds; ln -s \"1|9999999999||mine\" abcdef; mkfifo 123456'")
    assert "noor's hold" in summary(lab, box)
    lab.deploy(box, driver_updates=False, hold_limit="1s")
    time.sleep(1)
    assert summary(lab, box) == "idle, safe to reboot" and "Nobody" in box.run_as("kim", "dlbox-hold list")[1]


def test_a_hold_that_comes_during_the_download_counts(lab, box):
    hold = "setpriv --reuid kim /usr/local/bin/dlbox-hold 1h late"
    box.write("/usr/local/bin/sync", f'#!/bin/sh\ncase "$*" in *packages.before*) {hold} ;; esac', "755")
    before = box.packages()
    assert "kim's hold" in lab.deploy(box).waits().log and box.packages() == before


def test_the_window_is_in_the_hosts_own_time(lab, box):
    box.sh("ln -sf /usr/share/zoneinfo/Asia/Tokyo /etc/localtime; [ $(date +%z) = +0900 ]")

    def around_now(zone):
        return box.sh(f"export TZ={zone}; echo $(date -d '1 hour ago' '+%a %H:%M')-$(date -d '1 hour' '+%a %H:%M')")

    assert "next opens on" in lab.deploy(box, window=around_now("UTC")).waits().log and not box.reboots
    lab.deploy(box, window=around_now("Asia/Tokyo")).ok()
    assert len(box.reboots) == 1


def test_work_between_two_runs_is_not_idle(lab, box):
    box.write("/home/kim/sweep.sh", "#!/bin/bash\nfor rate in 1 2; do /bin/true $rate; sleep 900; done\n", "755")
    box.write("/home/kim/search.py", "import subprocess, time\nsubprocess.run('true'); time.sleep(900)\n")
    for command, words in (
        ("/home/kim/sweep.sh", "sweep.sh ("),
        ("sh -c 'while :; do /bin/true; sleep 60; done'", "a loop in sh ("),
        ("python3 /home/kim/search.py", "search.py ("),
        ("bash -c 'for rate in 1 2; do /bin/true; tail -f /dev/null; done'", "a loop in bash ("),
        ("sh -c 'echo -f /dev/null | xargs tail'", "xargs ("),
    ):
        box.start_as("kim", command)
        assert words in summary(lab, box)
        box.sh("pkill -9 -u kim")
    box.start_as("kim", "/home/kim/sweep.sh")
    assert "of kim), which may start another run" in lab.deploy(box).waits().log and not box.reboots


def test_a_busy_terminal_counts_and_a_forgotten_one_is_warned(lab, box):
    terminal = box.log_in("kim")
    assert f"kim's terminal {terminal.removeprefix('/dev/')}" in summary(lab, box)
    monitor = box.log_in("noor", "watch -n 1 date")
    box.sh(f"sleep 1; touch -d '3 days ago' {terminal}; touch -ad '3 days ago' {monitor}")
    box.start_job("/usr/bin/nautilus", "/dev/nvidia-uvm")
    assert summary(lab, box) == "idle, safe to reboot"

    box.data["dlbox_reboot_warning"] = "12s"
    with lab.launch(box) as controller:
        wait_for(lambda: "dlbox-hold" in box.sh("cat /tmp/screen-kim") or controller.poll() is not None)
        assert box.run_as("kim", "dlbox-hold 1h wait")[0] == 0 and not box.host.file("/run/nologin").exists
        log = controller.stderr.read()
    assert controller.returncode == 3 and "kim's hold" in log and not box.reboots, log
    box.run_as("kim", "dlbox-hold release")
    lab.deploy(box, reboot_warning="1s").ok()
    assert len(box.reboots) == 1 and box.sh("grep -c 'about to be updated and rebooted' /tmp/screen-kim") == "2"


def test_no_name_of_a_process_hides_anothers_work_or_hold(lab, box):
    box.start_as("kim", "dlbox-hold -- tail -f /dev/null")
    box.start_as("kim", "sh -c 'while :; do /bin/true; sleep 60; done'")
    rename = "import sys, time; open('/proc/self/comm', 'w').write(sys.argv[1]); time.sleep(900)"
    for name in ("\nreader\t1\n", "\nboot\tx\n", "\rsample\t1\r"):
        box.start_as("noor", shlex.join(["python3", "-c", rename, name]))
    assert "kim's hold" in (said := summary(lab, box)) and "a loop in sh" in said, said
    box.sh("pkill -9 -u kim; cd /var/lib/dlbox-holds; seq 100000 100300 | runuser -u noor -- xargs -n1 ln -s x")
    assert "noor's hold (\"over 200 links" in summary(lab, box)

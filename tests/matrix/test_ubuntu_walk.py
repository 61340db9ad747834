"""A seeded random walk: months pass, people run apt, jobs come and go, and dlbox runs."""

import os
import random

import pytest

from standins.ubuntu import HWE, kernel, pocket
from workstation import STATES, UPDATES, cuda_works, driver_packages, libraries, next_boot, reboot, update, workstation

pytestmark = pytest.mark.matrix
SEEDS = [int(seed) for seed in os.environ.get("DLBOX_WALK_SEEDS", "1 2 3 4").split()]


class Walk:
    def __init__(self, lab, seed):
        self.lab, self.random, self.busy = lab, random.Random(seed), False
        state, self.flavour = self.random.choice(list(STATES)), self.random.choice(["generic", HWE])
        branch = self.random.choice(["570", "580"] if state == "nvidia-guide" else ["535", "570", "580", "590"])
        print("start:", state, branch, self.flavour)
        self.box = workstation(lab, state, branch, "rtx4090", self.flavour)
        self.box.apt("install tmux")
        self.deploy(reboot=True)
        reboot(self.box)

    def deploy(self, playbook="driver", **settings):
        unset = dict.fromkeys(("driver", "driver_source", "driver_updates", "upgrade", "reboot"))
        run = self.lab.deploy(self.box, playbook=playbook, **unset | settings)
        assert run.status in (0, 3), run.log
        return run

    def a_month_passes(self):
        self.lab.mirror.go_to(min(self.lab.mirror.month + 1, 4))

    def someone_runs_apt(self):
        way = self.random.choice(list(UPDATES))
        update(self.box, way)
        assert way == "autoremove" or self.box.packages()["tmux"].endswith(f".{self.lab.mirror.month}")
        if way != "autoremove" and not self.builders() and self.newest_kernel_has_a_module():
            assert next_boot(self.box).kernel == kernel(self.lab.mirror.month, self.flavour)

    def newest_kernel_has_a_module(self):
        """Whether the archive's pre-signed modules are for the driver that is installed."""
        offered = {one.version for one in pocket("24.04", self.lab.mirror.month).drivers if not one.successor}
        return next_boot(self.box).libraries in offered

    def a_job_starts_or_ends(self):
        self.box.sh("pkill train") if self.busy else self.box.start_job()
        self.busy = not self.busy

    def it_is_rebooted(self):
        self.box.sh("pkill train || true")
        self.busy = False
        reboot(self.box)

    def dlbox_runs(self):
        assert self.deploy().changed == []

    def dlbox_upgrades_the_rest(self):
        self.deploy("base_packages", upgrade=True).ok()

    def the_doctor_names_what_waits(self):
        said = " ".join(one["message"] for one in self.lab.findings(self.box) if one["code"] == "update-held")
        newest, now = kernel(self.lab.mirror.month, self.flavour), next_boot(self.box).kernel
        # With DKMS, a fix within the series is not held back: it is only waiting for apt.
        flows = any("dkms-5" in name or name.endswith(("dkms", "dkms-open")) for name in self.builders())
        flows = newest[:4] == now[:4] if flows else self.newest_kernel_has_a_module()
        assert (newest in said) == (newest != now and not flows), said

    def builders(self):
        return [name for name in driver_packages(self.box) if name.startswith("nvidia-dkms")]

    def may_reboot(self):
        return self.random.random() < 0.7

    def dlbox_undoes(self):
        """Only an update or a switch: before the first run, the host may have had no driver."""
        shown = self.lab.dlbox("undo", self.box, "--dry", "--reboot").stdout
        if "undo: install driver" in shown and "dlbox-blacklist.conf" not in shown:
            self.lab.dlbox("undo", self.box, "-y", *["--reboot"] * self.may_reboot())

    def dlbox_takes_the_updates(self):
        if self.deploy(driver_updates=True, reboot=self.may_reboot()).status == 0:
            assert "update-held" not in self.lab.doctor(self.box)

    def dlbox_switches(self):
        branch, source = self.random.choice([(580, "distro"), (580, "nvidia"), (570, "nvidia"), (610, "nvidia")])
        if self.deploy(driver=branch, driver_source=source, reboot=self.may_reboot()).status == 0:
            assert next_boot(self.box).module.startswith(str(branch))


MOVES = {
    Walk.a_month_passes: 4,
    Walk.someone_runs_apt: 6,
    Walk.a_job_starts_or_ends: 2,
    Walk.it_is_rebooted: 1,
    Walk.dlbox_runs: 2,
    Walk.dlbox_upgrades_the_rest: 1,
    Walk.the_doctor_names_what_waits: 2,
    Walk.dlbox_takes_the_updates: 3,
    Walk.dlbox_switches: 1,
    Walk.dlbox_undoes: 2,
}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_after_every_move(lab, seed):
    walk = Walk(lab, seed)
    for move in walk.random.choices(list(MOVES), list(MOVES.values()), k=18):
        print("move:", move.__name__)
        before, i386 = libraries(walk.box), sum(":i386" in name for name in driver_packages(walk.box))
        move(walk)
        assert (boot := next_boot(walk.box)).works and cuda_works(walk.box), boot
        if walk.busy or move not in (Walk.dlbox_takes_the_updates, Walk.dlbox_switches, Walk.dlbox_undoes):
            assert libraries(walk.box) == before
        assert any(":i386" in name for name in driver_packages(walk.box)) or not i386

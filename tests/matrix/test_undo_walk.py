"""Random settings on a host with other people's files in it, and then every run undone in turn."""

import os
import random

import pytest

from workstation import cuda_works, next_boot

pytestmark = pytest.mark.matrix

CHOICES = {
    "driver": [580, 595, 610],
    "cuda": ["12.8", "12.9"],
    "cuda_extra": ["11.8", "13.0"],
    "cudnn": ["9.3", "9.10", "9.14"],
    "cudnn_source": ["wheel", "nvidia"],
    "tensorflow": ["2.20", "2.22"],
    "torch": [True],
    "packages": [["tmux"]],
    "nsight": [True],
    "profiling_for_users": [True, False],
    "docker": [True],
}
THEIRS = {
    "/etc/ld.so.conf.d/cuda.conf": "# mine\r\n/opt/mine/lib\r\n/usr/local/cuda/lib64/stubs",
    "/etc/profile.d/dlbox-cuda.sh": "export MINE=1\n",
    "/etc/docker/daemon.json": '{"debug": true}',
    "/usr/local/bin/torch-python": "#!/bin/sh\necho mine\n",
    "/usr/local/cuda/notes.txt": "do not delete\n",
    "/opt/dlbox/notes.txt": "nor this\n",
    "/etc/apt/preferences.d/mine": "Package: emacs\nPin: version *\nPin-Priority: -1\n",
}


@pytest.mark.parametrize("seed", os.environ.get("DLBOX_UNDO_SEEDS", "1 2").split())
def test_each_earlier_state_is_found_again(lab, seed):
    dice = random.Random(seed)
    box = lab.booted("rtx4090", provisioned=False, tensorflow=True, reboot=True)
    for path in dice.sample(sorted(THEIRS), 5):
        box.write(path, THEIRS[path], dice.choice(["600", "644", "755"]))
        box.sh(f"chown {dice.choice(['root', 'lab'])} {path}")
    box.sh("ldconfig; touch /usr/local/sbin/mine")
    states = []
    # The first run takes the defaults: everything at once would ask for more free disk than a test may.
    for count_of_settings in (0, 3, 3, 3):
        before, count = box.state(), len(box.changes())
        settings = {name: dice.choice(CHOICES[name]) for name in dice.sample(sorted(CHOICES), count_of_settings)}
        run = lab.deploy(box, **settings)
        print(settings, run.status, run.log.partition("--> Summary:")[2][:300])
        assert cuda_works(box) and next_boot(box).works
        if len(box.changes()) > count:
            states.append(before)
    assert len(states) >= 3
    for expected in reversed(states):
        lab.deploy(box, playbook="undo").ok()
        assert box.state() == expected
        assert expected is states[0] or (cuda_works(box) and next_boot(box).works)
    assert "no run that is left to undo" in lab.dlbox("undo", box, "--dry").ok().stdout

"""Kill a deploy and an undo at random points, and run the same command again."""

import os
import random
import re
import subprocess
import time

import pytest

from installed import BIN, WORK, command

pytestmark = pytest.mark.matrix
SETTINGS = [
    {"cuda_extra": "11.8"},
    {"cudnn": "9.3"},
    {"driver": 580, "reboot": True},
    {"packages": "tmux", "cuda": "12.8"},
]


def killed(dice, arguments, lines):
    """Kill a command a moment after one of its first lines of output. Gives whether it had more to say."""
    with subprocess.Popen(
        [BIN / arguments[0], *arguments[1:]], cwd=WORK, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as run:
        said = b"".join(run.stdout.readline() for _ in range(dice.randrange(1, lines + 1)))
        time.sleep(dice.choice([0, 0.05, 0.2, 0.6]))
        run.kill()
        said += run.stdout.read()
    print(arguments[0], run.returncode, said.splitlines()[-1])
    return run.returncode < 0 and not re.search(rb"It took |: changed, in run ", said)


@pytest.mark.parametrize("seed", os.environ.get("DLBOX_KILL_SEEDS", "1 2").split())
def test_the_same_command_always_reaches_the_intended_state(lab, seed):
    dice = random.Random(seed)
    box = lab.provisioned("ubuntu", "rtx4090")
    box.fake_reboots()
    box.start_next_kernel()
    box.data |= {f"dlbox_{name}": value for name, value in dice.choice(SETTINGS).items()}
    deploy = ["pyinfra", "-y", lab.inventory(box), "deploys/dl_box.py"]
    undo = dice.choice([["dlbox", "undo", "-y", deploy[2]], ["pyinfra", "-y", deploy[2], "deploys/undo.py"]])
    before = box.state()
    lengths = {"deploy": command(*deploy).ok().log.partition("--> Results")[0].count("\n")}
    deployed = box.state()
    lengths["undo"] = (run := command(*undo).ok()).log.count("\n") + run.stdout.count("\n")
    assert box.state() == before != deployed

    for _ in range(3):
        runs = set(box.sh("cat /var/lib/dlbox-journal/runs").split())
        killed(dice, deploy, lengths["deploy"])
        command(*deploy).ok()
        assert box.state() == deployed
        # The work may have been shared between two runs.
        new = [
            run for run in lab.dlbox("history", box, "--json").json["hosts"][box.name]["runs"] if run["run"] not in runs
        ]
        for _ in (run for run in new if any("apt's package lists" not in one["change"] for one in run["changes"])):
            if killed(dice, undo, lengths["undo"]):
                command(*undo).ok()
        assert box.state() == before

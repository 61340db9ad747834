"""Two controllers at one host, and a controller that is interrupted."""

import json
import signal

from box import wait_for


def test_runs_do_not_interleave_and_ctrl_c_is_no_success(lab):
    box = lab.host("ubuntu", tensorflow=False)
    stall = 'DPkg::Pre-Invoke { "touch /root/stalled; while [ -e /root/stall ]; do sleep 0.1; done"; };'
    box.sh(f"touch /root/stall; echo '{stall}' >/etc/apt/apt.conf.d/stall")
    with lab.launch(box) as first:
        wait_for((box.sandbox.folder / "upper/root/stalled").exists)
        second = lab.deploy(box)
        assert second.status == 3 and "deferred. Another dlbox run" in second.log
        first.send_signal(signal.SIGINT)
        assert "interrupted" in first.stderr.read()
    assert first.returncode == 130

    with lab.launch(box) as third:
        assert any("waiting for a change that an earlier run left going" in line for line in third.stderr)
        box.sh("rm /root/stall")
        log = third.stderr.read()
    assert third.returncode == 0, log
    entries = [json.loads(line) for line in box.sh("cat /var/log/dlbox/changes.jsonl").splitlines()]
    runs = [entry["run"] for entry in entries]
    assert len(set(runs)) == 2 and runs == sorted(runs, key=runs.index)
    assert [entry["status"] for entry in entries if "install driver" in entry["change"]] == [0]

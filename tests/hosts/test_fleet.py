"""Many hosts, some of them bad: what a re-run costs, the drift check, and the report."""

import csv
import io
import socket

from installed import command
from standins import tensorflow

COUNTING = """
from pyinfra.api import Host
from dlbox.deploys import dl_box

run = Host.run_shell_command
Host.run_shell_command = lambda *a, **k: print("COMMAND", file=__import__("sys").stderr) or run(*a, **k)
dl_box()
"""


def test_a_converged_host_costs_one_command_and_drift_has_a_status_of_its_own(lab):
    box = lab.provisioned()
    box.data["dlbox_installers"] = False  # this mirror has no micromamba, which each run would ask for
    (playbook := lab.folder / "counting.py").write_text(COUNTING)
    lab.mirror.requests.clear()
    assert lab.deploy(box, playbook=str(playbook)).ok().log.count("COMMAND") == 1
    assert command("dlbox", "doctor", lab.inventory(box), "--drift").ok().stdout == ""
    assert lab.mirror.requests == []

    box.sh("rm /etc/profile.d/dlbox-cuda.sh")
    run = command("dlbox", "doctor", lab.inventory(box), "--drift")
    assert run.status == 3 and "write /etc/profile.d/dlbox-cuda.sh" in run.stdout


def test_dead_hanging_prompting_and_flooding_hosts_fail_alone(lab):
    good, hanging, prompting, flooding = lab.provisioned(), *(lab.bare() for _ in range(3))
    good.sh("rm /etc/profile.d/dlbox-cuda.sh")
    hanging.write("/usr/local/sbin/df", "#!/bin/sh\nsleep 900\n", "755")
    hanging.data["dlbox_read_timeout"] = 3
    flooding.write("/usr/local/sbin/nvidia-smi", "#!/bin/sh\nyes\n", "755")
    prompting.sh("echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        inventory = lab.inventory(good, hanging, prompting, flooding)
        with open(inventory, "a") as file:
            file.write(f"hosts += [('dead', {{'ssh_hostname': '127.0.0.1', 'ssh_port': {closed.getsockname()[1]}}})]\n")
        run = command("pyinfra", "-y", inventory, "deploys/dl_box.py")
        report = command("dlbox", "report", inventory, "--json")
    assert run.status == report.status == 1 and good.host.file("/etc/profile.d/dlbox-cuda.sh").exists
    for said in ("did not answer within 3 s", "sudo wants a password", "over 16 MiB, most of it about 'nvidia-smi'"):
        assert said in run.log.partition("--> Summary:")[2] and said in report.stdout
    assert [host["status"] for host in report.json["hosts"].values()] == [*["unreachable"] * 2, "error", "error", "ok"]


def test_words_from_a_host_or_a_setting_stay_words(lab):
    source = tensorflow.serve(lab)
    box = lab.clone(lab.provisioned(), layers=[tensorflow.toolchain()])
    evil = "$(touch /root/hacked)`touch /root/hacked`';touch /root/hacked;'"
    (box.sandbox.folder / "sys/class/dmi/id/bios_version").write_text("=1+1 <b>[red]\n")
    box.data["dlbox_min_bios"] = "9"
    box.sh("cp /bin/sleep '/tmp/\033[2Jx'; touch /dev/nvidia0; setsid /tmp/*2Jx 99 </dev/nvidia0 >/dev/null 2>&1 &")
    box.boot("580.65.06")
    inventory = lab.inventory(box)
    (row,) = csv.DictReader(io.StringIO(command("dlbox", "report", inventory, "--csv").stdout))
    assert (row["bios"], row["host"]) == ("'=1+1 <b>[red]", f"'{box.name}")
    assert [row[name] for name in ("driver", "cuda", "cudnn", "reboot_pending")] == [
        "580.142",
        "12.9",
        "9.10.2",
        "yes",
    ]
    command("dlbox", "report", inventory, "-o", lab.folder / "fleet.html")
    assert "=1+1 &lt;b&gt;[red]" in (lab.folder / "fleet.html").read_text()
    assert "\033" not in command("dlbox", "doctor", inventory).stdout

    box.boot("580.142")
    box.sh("mkdir '/usr/local/cuda-$(cd root; touch hacked)'; touch '/boot/vmlinuz-9$(cd root; touch hacked)'")
    source |= {
        "bazel_flags": [f"--define=x={evil}"],
        "bazel_repository_cache": f"/tmp/{evil}",
        "tensorflow_from": "source",
    }
    lab.deploy(box, playbook="frameworks", **source).ok()
    assert lab.deploy(box, playbook="frameworks", tensorflow_source=evil).status == 1
    lab.deploy(box, playbook="driver").ok()
    assert box.sh("find /root /var/lib/dlbox-build -name hacked -type f") == ""

"""dlbox status, and the metrics."""

import json
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from box import wait_for
from installed import BIN
from standins.smi import SMI


def test_status_without_sudo_and_over_one_connection(lab):
    box = lab.provisioned("ubuntu", "x99-4x1080")
    box.write("/usr/bin/nvidia-smi", SMI, "755")
    assert lab.dlbox("status", box, "--json").ok().json["hosts"][box.name]["safe_to_reboot"]
    box.hold_dpkgs_lock()
    wait_for(lambda: "in use by python3 (" in lab.dlbox("status", box).ok().stdout)
    box.sh("pkill -x python3")
    box.sh("mkdir /kept; mv /lib/modules/*/*/nvidia* /kept; depmod $(ls /lib/modules)")
    assert "do not reboot" in lab.dlbox("status", box).ok().stdout

    box.sh("touch /run/dlbox.lock; chmod 600 /run/dlbox.lock; useradd ada; touch /dev/nvidia1; cp /bin/sh /tmp/train")
    box.sh("setsid runuser -u ada -- /tmp/train -c 'sleep 900; : token=hunter2' </dev/nvidia1 >/dev/null 2>&1 &")
    wait_for(lambda: box.sh("pgrep -xu ada train | tee /run/pid-on-02"))
    lab.dlbox("report", box, "--prometheus", "-o", lab.folder / "fleet.prom")
    families = text_string_to_metric_families((lab.folder / "fleet.prom").read_text())
    samples = {(one.name, one.labels.get("gpu")): one.value for family in families for one in family.samples}
    assert (samples["dlbox_up", None], samples["dlbox_gpu_load_ratio", "1"], samples["dlbox_gpu_jobs", "0"]) == (
        1,
        0.9,
        0,
    )

    del box.data["_sudo_password"]
    before = box.disk()
    host = lab.dlbox("status", box, "--json").ok().json["hosts"][box.name]
    (job,) = host["cards"][1]["jobs"]
    assert (job["user"], job["memory_mib"]) == ("ada", 6000) and job["command"].endswith("token=***")
    assert host["summary"] == "in use by ada's train"
    assert [card["free"] for card in host["cards"]] == [True, False, True, True] and box.disk() == before

    watch = [BIN / "dlbox", "status", lab.inventory(box), "--watch", "--every", "1", "--json"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as process:
        assert "ada" in process.stdout.readline()
        (box.sandbox.folder / "key").unlink()  # so no new connection can be made
        assert all(json.loads(process.stdout.readline())["hosts"][box.name]["cards"] for _ in range(2))
        process.send_signal(2)
    assert process.returncode == 130


def test_desktop_programs_and_an_idle_mps_are_no_jobs(lab):
    box = lab.provisioned("ubuntu", "x99-4x1080")
    box.write("/usr/bin/nvidia-smi", SMI.replace(">train<", ">nvidia-cuda-mps-server<"), "755")
    box.write("/usr/share/applications/org.gnome.Loupe.desktop", "[Desktop Entry]\nExec=loupe %U\n")
    box.write("/usr/share/applications/python3.desktop", "[Desktop Entry]\nExec=/usr/bin/python3.13\nTerminal=true\n")
    box.sh("mkdir -p /opt/microsoft/msedge /usr/lib/slack /usr/lib/firefox /opt/Obsidian")
    box.sh("cp /bin/sh /opt/Obsidian/obsidian")
    for program in ("/usr/bin/nautilus", "/usr/bin/loupe", "/opt/microsoft/msedge/msedge", "/usr/lib/slack/slack"):
        box.start_job(program)
    box.sh("setsid /opt/Obsidian/obsidian -c 'sleep 900 <&-; :' --type=gpu-process </dev/nvidia0 >/dev/null 2>&1 &")
    for program in ("/usr/lib/firefox/firefox", "/usr/libexec/gnome-remote-desktop-daemon"):
        box.start_job(program, "/dev/nvidia-uvm")
    for daemon in ("control", "server"):
        box.start_job(f"/usr/bin/nvidia-cuda-mps-{daemon}", "/dev/nvidia-uvm")
    box.sh("pgrep -f mps-serve[r] >/run/pid-on-01")

    def jobs():
        cards = lab.dlbox("status", box, "--json").ok().json["hosts"][box.name]["cards"]
        return {job["command"].split()[0] for card in cards for job in card["jobs"]}

    assert jobs() == set()
    box.start_job("/tmp/firefox", "/dev/nvidia-uvm")
    box.sh("setsid python3 -c 'import time; time.sleep(900)' </dev/nvidia0 >/dev/null 2>&1 &")
    assert jobs() == {"/tmp/firefox", "python3"}

"""What prune and undo take away, on hosts whose folders have been moved and whose homes come and go."""

import subprocess
from contextlib import contextmanager

from box import wait_for

EXTRA = "/usr/local/cuda-11.8"


def move_and_link(box, *folders):
    for folder in folders:
        box.sh(f"mkdir -p '/big disk'; mv {folder} '/big disk'; ln -s '/big disk/{folder.rpartition('/')[2]}' {folder}")


def with_old_venv(lab, box):
    """Gives a venv that is no longer the host's, and on which kim has an environment."""
    old = box.sh("realpath /opt/dlbox/tensorflow")
    box.sh("runuser -l kim -c 'dlbox-venv --no-check tensorflow proj/.venv'")
    lab.deploy(box, tensorflow="2.20").ok()
    return old


def pruned(lab, box):
    return lab.dlbox("prune", box, "-y").ok().log


@contextmanager
def server_down(box, folder):
    """A mount whose server never answers."""
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        enter = ["nsenter", "--target", box.pid, "--mount", "--pid"]
        subprocess.run(
            [*enter, "mount", "-it", "fuse", "-o", options, "none", folder], pass_fds=[device.fileno()], check=True
        )
        yield
    subprocess.run([*enter, "umount", "-lc", folder], check=True)


def test_folders_that_were_moved_and_linked_back(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    move_and_link(box, "/opt", "/usr/local/cuda-12.9", "/usr/local")
    assert lab.deploy(box).ok().changed == []

    old = box.sh("realpath /opt/dlbox/tensorflow")
    box.sh("setsid tensorflow-python -c 'import time; time.sleep(900)' </dev/nvidia0 >/dev/null 2>&1 &")
    lab.converge(box, tensorflow="2.20")
    assert "stays, for python (" in pruned(lab, box) and box.sh("ls /opt/dlbox/venvs | wc -l") == "2"
    box.sh("pkill -f time.sleep")
    pruned(lab, box)
    assert not box.host.file(old).exists and box.host.run("tensorflow-python -c 'import tensorflow'").succeeded


def test_an_environment_is_gone_only_if_it_is_seen_to_be(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    old = with_old_venv(lab, box)

    box.sh("mv /home/kim/proj /home/kim/renamed")
    assert "a user's own environment, /home/kim/renamed/.venv" in pruned(lab, box)
    box.mount_small("/home/kim", "1m")
    assert "could not see the environment /home/kim/proj/.venv" in pruned(lab, box)
    subprocess.run(["nsenter", "--target", box.pid, "--mount", "--pid", "umount", "/home/kim"], check=True)
    assert "stays, for a user's own environment" in lab.dlbox("undo", box, "--run", first_run(lab, box), "--dry").stdout
    assert box.host.file(old).exists

    # The folder of downloads is the sandbox's only real disk.
    box.sh("mkdir -p /var/cache/dlbox/disk '/mnt/disk 2'")
    box.mount("--bind", "/var/cache/dlbox/disk", "/mnt/disk 2")
    box.mount_small("/var/cache/dlbox/disk", "1m")
    box.sh("mv /home/kim/renamed '/mnt/disk 2'")
    assert "a user's own environment, /mnt/disk 2/renamed/.venv" in pruned(lab, box)

    box.sh("rm -r '/mnt/disk 2/renamed'")
    pruned(lab, box)
    assert not box.host.file(old).exists


def first_run(lab, box):
    return lab.dlbox("history", box, "--json").json["hosts"][box.name]["runs"][0]["run"]


def test_a_link_that_only_passes_through_a_venv_keeps_it(lab):
    box, old = lab.provisioned(), "/opt/dlbox/venvs/torch-old"
    box.sh(f"mkdir -p {old}/bin; ln -s /usr/bin/python3 {old}/bin/python; ln -s {old}/bin/python /usr/local/bin/old")
    assert f"{old} stays, for the link /usr/local/bin/old" in pruned(lab, box)


def test_a_home_on_a_dead_server_costs_only_itself(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    leased = with_old_venv(lab, box)
    box.sh("mkdir -p /opt/dlbox/venvs/torch-unused /opt/old; touch /opt/old/libcudnn.so.9")
    box.write("/etc/profile.d/old.sh", "export LD_LIBRARY_PATH=/opt/old\n")
    with server_down(box, "/home/kim"):
        found = lab.doctor(box)
        assert (
            "/home/kim" in found["unseen"]["message"] and "/etc/profile.d/old.sh" in found["library-hidden"]["message"]
        )
        assert f"{leased} stays, since dlbox could not see" in pruned(lab, box)
    assert box.host.file(leased).exists and not box.host.file("/opt/dlbox/venvs/torch-unused").exists


def test_a_toolkit_stays_for_whoever_uses_it(lab):
    box = lab.provisioned("ubuntu", "rtx4090")
    lab.deploy(box, cuda_extra="11.8").ok()
    box.data["dlbox_cuda_extra"] = None

    def users():
        said, undo = lab.dlbox("prune", box, "--dry").ok().stdout, lab.dlbox("undo", box, "--dry")
        assert "remove CUDA" not in said and undo.status != 0, said + undo.stdout
        return said, undo.stdout

    box.sh(f"cp /bin/sleep /tmp/make; PATH={EXTRA}/bin:$PATH setsid /tmp/make 900 >/dev/null 2>&1 &")
    assert all("a running program, make (" in said for said in users())
    box.sh(f"pkill -x make; ln -s {EXTRA} /home/kim/cuda; echo 'export PATH=~/cuda/bin:$PATH' >>/home/kim/.bashrc")
    assert all("a login script, /home/kim/.bashrc" in said for said in users())
    box.sh(f"rm /home/kim/cuda; echo 'export CUDA_HOME=${{CUDA_HOME:-{EXTRA}}}' >/home/kim/.bashrc")
    assert all("a login script, /home/kim/.bashrc" in said for said in users())
    box.sh(f": >/home/kim/.bashrc; ln -s {EXTRA}/bin/nvcc /usr/local/bin/nvcc")
    assert all("the link /usr/local/bin/nvcc" in said for said in users())
    box.sh("rm /usr/local/bin/nvcc")
    # The home of a user whom only a directory server knows.
    box.write("/home/ldap/.local/share/dlbox/projects/demo/activate.sh", f"export CUDA_HOME={EXTRA} A=b\n")
    assert all("a project, /home/ldap/" in said for said in users())

    # A shell that has the default toolkit on its PATH does not use this one.
    box.sh("rm -r /home/ldap; PATH=/usr/local/cuda/bin:$PATH setsid sleep 900 >/dev/null 2>&1 &")
    assert "remove CUDA 11.8" in lab.dlbox("prune", box, "--dry").ok().stdout
    box.apt("remove cuda-nvcc-11-8")
    box.apt("install cuda-toolkit-11-8")
    assert "CUDA 11.8" not in pruned(lab, box) and "cuda-toolkit-11-8" in box.packages()


def test_work_in_threads_and_a_build_keep_a_host_from_being_idle(lab):
    def status():
        return lab.dlbox("status", box, "--json").ok().json["hosts"][box.name]

    box = lab.provisioned()
    box.sh("touch /run/dlbox-build.lock; setsid flock /run/dlbox-build.lock sleep 900 >/dev/null 2>&1 &")
    assert status()["summary"] == "in use by a build of TensorFlow"
    program = "import threading; threading.Thread(target=lambda: exec('while 1: pass')).start()"
    box.sh(f'pkill -x flock; pkill -f "^sleep 900"; setsid runuser -u kim -- python3 -c "{program}" >/dev/null 2>&1 &')
    wait_for(lambda: "of kim" in status()["summary"], 30)
    assert not status()["safe_to_reboot"]


def test_workers_that_start_together_leave_an_environment_whole(lab):
    box = lab.provisioned()
    box.sh(
        "runuser -l kim -c 'dlbox-venv --no-check tensorflow env; echo \\# mine >>env/pip.conf; cp env/pip.conf before'"
    )
    for number in range(8):
        box.sh(f"cd /opt/dlbox/tensorflow/lib/*/site-packages; mkdir added{number}-1.dist-info")
        said = box.sh("runuser -l kim -c 'for n in $(seq 12); do env/bin/python -c pass & done; wait' 2>&1")
        assert (
            said == ""
            and box.sh("cd /home/kim; cmp before env/pip.conf; ls -d env/lib/*/*/added* | wc -l") == f"{number + 1}"
        )

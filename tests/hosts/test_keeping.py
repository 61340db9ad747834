"""What people had before a run is still there after it."""

import subprocess

from installed import command
from standins import build, packages, tensorflow
from standins.build import Deb


def add_to_venv(lab, box, *names):
    """As if someone had installed version 1.0 of each into the shared TensorFlow venv. The index gets them too."""
    lab.mirror.index("simple", [build.wheel(name, "1.0", {f"{name}.py": ""}) for name in names])
    for name in names:
        box.sh(f"cd /opt/dlbox/tensorflow/lib/*/site-packages; mkdir {name}-1.0.dist-info; touch {name}.py")


def test_added_packages_outlive_a_new_venv_or_are_an_error(lab):
    box = lab.provisioned()
    add_to_venv(lab, box, "einops")
    lab.mirror.index("simple", [build.wheel("einops", "2.0", {"einops.py": ""})])
    lab.converge(box, tensorflow="2.20")
    assert box.sh("tensorflow-python -c 'import importlib.metadata as m; print(m.version(\"einops\"))'") == "1.0"

    # One that no index has holds up a change of version, and is an error after a venv has died.
    box.sh("cd /opt/dlbox/tensorflow/lib/*/site-packages; mkdir inhouse-0.1.dist-info")
    before, run = box.sh("realpath /opt/dlbox/tensorflow"), lab.deploy(box, tensorflow="2.22")
    assert run.status == 1 and "people added inhouse" in run.log and box.sh("realpath /opt/dlbox/tensorflow") == before
    box.sh("ln -sf /usr/bin/python3.9 /opt/dlbox/tensorflow/bin/python")
    run = lab.deploy(box)
    assert run.status == 1 and "People had added inhouse" in run.log
    box.sh("tensorflow-python -c 'import tensorflow, einops'")
    assert "packages-lost" in lab.doctor(box)
    box.sh("rm /opt/dlbox/tensorflow/.not-carried")
    assert lab.deploy(box).ok().changed == []


def test_the_old_cudnn_still_loads_after_its_major_version_has_changed(lab):
    archive = lab.folder / "cudnn-linux-x86_64-8.9.7.29_cuda12-archive.tar.gz"
    archive.write_bytes(build.tar(packages.cudnn_tree("8.9.7.29", "cudnn")))
    box = lab.provisioned("ubuntu", "rtx4090")
    lab.converge(box, cudnn_archive=str(archive))
    assert (box.loaded("libcudnn.so.8"), box.loaded("libcudnn.so.9")) == ("8.9.7", "9.14.0")
    lab.converge(box, cudnn_archive=None, cudnn="9")
    lab.dlbox("prune", box, "-y").ok()
    assert (box.loaded("libcudnn.so.8"), box.loaded("libcudnn.so.9")) == ("8.9.7", "9.14.0")


def test_a_branch_is_built_from_the_commit_that_it_is_at(lab):
    url = lab.git_repository("moving.git", tensorflow.source_files(lab.mirror), tag="v2.21.0")
    tree, box = lab.folder / "moving.git", lab.builder(tensorflow_source=url, tensorflow_ref="lab")

    def move_branch():
        commit = "git -c user.name=test -c user.email=test@example.org commit -q --allow-empty -m more"
        script = f'{commit}; git push -q "$1" HEAD:refs/heads/lab; git -C "$1" update-server-info'
        subprocess.run(["sh", "-ec", script, "sh", lab.mirror.root / "moving.git"], cwd=tree, check=True)

    move_branch()
    lab.converge(box, playbook="frameworks")
    move_branch()
    assert "would build TensorFlow" in lab.deploy(box, playbook="frameworks", flags=["--dry"]).ok().log


def test_an_error_outranks_drift(lab):
    box = lab.provisioned()
    box.sh("rm /etc/profile.d/dlbox-cuda.sh")
    (inventory := lab.folder / "two.py").write_text(
        f"hosts = {[(box.name, box.data), ('127.0.0.1', {'ssh_port': 9})]!r}"
    )
    assert command("dlbox", "doctor", "--drift", inventory).status == 1
    box.start_job()
    box.data["dlbox_cudnn"] = "9.3"
    lab.deferred(box)
    inventory.write_text(f"hosts = {[(box.name, box.data), ('127.0.0.1', {'ssh_port': 9})]!r}")
    assert command("pyinfra", "-y", inventory, "deploys/dl_box.py").status == 1


def test_a_failed_install_is_put_back_although_a_new_package_keeps_its_configuration(lab):
    box = lab.provisioned()
    needed = Deb("keymaps", "1", postrm="true")
    lab.mirror.offer(box, "failing", [needed, Deb("viewer", "1", depends="keymaps", postinst="exit 1")])
    before = box.packages()
    run = lab.deploy(box, packages=["viewer"])
    assert run.status == 1 and "The host has the packages that it had before" in run.log, run.log
    assert box.packages() == before and box.sh("dpkg-query -Wf '${db:Status-Status}' keymaps") == "config-files"

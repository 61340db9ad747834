"""Provision with a commit that was released, and go on with this one."""

import re
from unittest.mock import ANY

import pytest

from installed import as_released, command
from projects import commit
from standins import tensorflow

pytestmark = pytest.mark.matrix
# What a deploy changes on a host that either earlier release has provisioned. lab.py names their commits.
NEW_SINCE_BOTH = [
    "set up dlbox-hold for every user",
    "let through the kernel updates that have a module for the driver",
    "write /etc/profile.d/dlbox-cuda.sh",
    "write /etc/update-motd.d/95-dlbox",
    "add CUDA to /etc/zsh/zprofile",
    "install the libraries of dlbox-venv",
    "install uv 0.13.15",
    "point /usr/local/bin/uv at /opt/dlbox/tools/uv-0.13.15/uv",
    "write /etc/uv/uv.toml",
    "write /usr/local/bin/dlbox-venv",
    "write /opt/dlbox/dead-environments",
]


def released(lab, *arguments):
    return command(*arguments, **as_released(lab.first_release))


def keys(value, path=""):
    if isinstance(value, dict):
        return {found for key, inner in value.items() for found in (f"{path}/{key}", *keys(inner, f"{path}/{key}"))}
    return {found for inner in value for found in keys(inner, path)} if isinstance(value, list) else set()


def test_a_host_with_everything_is_adopted_with_its_records(lab):
    extras = {"docker": True, "nsight": True, "torch": True, "packages": ["tmux"], "tensorflow_from": "source"}
    box = lab.booted("x99-4x1080", provisioned=False, builds=True, tensorflow=True, **extras)
    tensorflow.serve(lab, tensorflow.source_files(lab.mirror, "2.22.0"))
    # That release's own flags fail, and what matters here is the wheel that it stores.
    box.write("/etc/any-flags", "--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES=sm_61")
    box.apt("install xxd")
    lab.deploy(box, release=lab.first_release).ok()
    log, packages, later = box.changes(), box.packages(), lab.clone(box)

    lab.converge(box)
    # It gains the new pins, CUDA in zsh, Docker's cgroup driver, dlbox-venv, and the compiler that torch.compile needs.
    assert box.changes()[: len(log)] == log and box.packages() == packages | {"g++": ANY}
    new = [*NEW_SINCE_BOTH, "set up /etc/docker/daemon.json for the GPUs", "restart Docker"]
    new += [
        "refresh apt's package lists",
        "install g++",
        "point PyTorch's venv at the nvcc that matches it",
        "make /opt/dlbox/environments",
    ]
    gained = [change for change in box.changes()[len(log) :] if "dlbox-driver" not in change]
    assert sorted(change for change in gained if not change.startswith("keep pip from")) == sorted(new)
    real_pip = "env PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) /opt/dlbox/torch/bin/python -m pip"
    assert "conflict" in box.sh(f"! {real_pip} install --no-index torch==2.0 2>&1").lower()

    # The wheel that it stored serves another host, with no build.
    later.sh("rm /opt/dlbox/tensorflow")
    lab.deploy(later, playbook="frameworks").ok()
    changes = [one for one in later.changes()[len(log) :] if one not in new and not one.startswith("keep pip from")]
    assert changes == ["install the built TensorFlow 2.22.0 on Python 3.13"]

    box.install_card()
    box.boot("580.142")
    box.sh("rm /opt/dlbox/tensorflow /opt/dlbox/torch")  # the stand-ins cannot train
    box.data |= {"dlbox_tensorflow": False, "dlbox_torch": False}
    measured = released(lab, "dlbox", "bench", lab.inventory(box), "--json").json["hosts"][box.name]
    # That release takes a healthy card's change of clock for a fault. Its result is sound, and is judged anew.
    assert {one["code"] for one in measured["findings"] if one["severity"] == "error"} == {"throttled"}
    result = measured["result"]
    assert lab.deploy(box).ok().changed == []
    for name in ("plan", "doctor", "report"):
        arguments = ("dlbox", name, lab.inventory(box), "--json")
        assert keys(released(lab, *arguments).json) <= keys((now := command(*arguments)).json)
    assert (now.json["hosts"][box.name]["verdict"], now.json["hosts"][box.name]["results"]) == ("verified", [result])


def test_a_project_is_not_built_again(lab, monkeypatch):
    example = re.search(r"```python\n(.*?)```", (lab.first_release / "docs/playbooks.md").read_text(), re.DOTALL)[1]
    (path := lab.folder / "demo.py").write_text(example)
    box = lab.provisioned()
    box.data["demo_git"] = "/home/lab/origin/demo.git"
    box.write("/usr/bin/make", "#!/bin/sh\nnvcc >kernels.so\n", "755")
    box.write("/usr/bin/g++-13", "#!/bin/sh\necho 13\n", "755")
    commit(box, "demo.git", {"requirements.txt": "numpy\n", "kernels/k.cu": "1", "train.py": "workers = 0\n"})
    monkeypatch.setenv("HUGGINGFACE_TOKEN", "secret")
    lab.deploy(box, playbook=str(path), release=lab.first_release).ok()
    assert lab.deploy(box, playbook=str(path)).ok().changed == []


def test_a_host_of_the_second_release_is_adopted_and_its_run_is_undone(lab):
    box = lab.host("ubuntu")
    before = box.state()
    lab.deploy(box, release=lab.second_release).ok()
    log = box.changes()
    lab.converge(box)
    assert box.changes()[len(log) :] == NEW_SINCE_BOTH
    for _ in range(2):
        lab.deploy(box, playbook="undo").ok()
    assert box.state() == before

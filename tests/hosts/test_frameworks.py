"""The frameworks step."""

import hashlib
import json
import subprocess

VERSION = "tensorflow-python -c 'import tensorflow; print(tensorflow.__version__)'"


def test_a_venv_is_switched_only_once_it_works_and_the_old_one_is_kept(lab):
    box = lab.host("ubuntu", tensorflow="2.20")
    lab.converge(box, playbook="frameworks")
    old = box.host.file("/opt/dlbox/tensorflow").linked_to
    assert lab.deploy(box, playbook="frameworks", tensorflow=True).ok().changed == []  # 2.22 is on offer

    run = lab.deploy(box, playbook="frameworks", tensorflow="2.21")
    assert run.status == 1 and "libcusolver.so.11 is missing" in run.log
    assert box.host.check_output(VERSION) == "2.20.0"
    assert box.sh("ls -d /opt/dlbox/venvs/*") == old

    lab.converge(box, playbook="frameworks", tensorflow="2.22")
    assert box.host.check_output(VERSION) == "2.22.1"
    assert box.host.check_output(VERSION.replace("tensorflow-python", f"{old}/bin/python")) == "2.20.0"

    # To go back needs no index.
    index = box.data["dlbox_pip_index"]
    assert lab.deploy(box, playbook="frameworks", flags=["--dry"], tensorflow="2.20", pip_index=f"{index}-gone").ok()
    lab.converge(box, playbook="frameworks", pip_index=index)
    assert box.host.file("/opt/dlbox/tensorflow").linked_to == old
    lab.dlbox("undo", box, "-y").ok()
    assert box.host.check_output(VERSION) == "2.22.1" and box.host.file(old).is_directory
    box.data["dlbox_tensorflow"] = "2.22"

    box.sh("cd /opt/dlbox/tensorflow/lib/*/site-packages; echo 'import gone' >new; mv new tensorflow/__init__.py")
    assert "No module named 'gone'" in lab.doctor(box)["venv-broken"]["message"]
    lab.converge(box, playbook="frameworks")
    assert box.host.check_output(VERSION) == "2.22.1"

    # Someone upgrades the venv's cuDNN to one with no code for this card.
    box.sh(
        "cd /opt/dlbox/tensorflow/lib/*/site-packages; mv nvidia_cudnn*.dist-info nvidia_cudnn_cu12-9.29.0.40.dist-info"
    )
    lab.converge(box, playbook="frameworks")
    assert box.sh("ls -d /opt/dlbox/tensorflow/lib/*/site-packages/nvidia_cudnn*").endswith("9.10.2.21.dist-info")

    # An OS upgrade takes its interpreter away.
    box.sh("ln -sf /usr/bin/python3.9 /opt/dlbox/tensorflow/bin/python")
    lab.converge(box, playbook="frameworks")
    assert box.host.check_output(VERSION) == "2.22.1"


def test_a_python_that_the_host_lacks_is_fetched(lab):
    box = lab.host("ubuntu", python="3.13")
    # The host's own Python, repacked, stands in for the standalone build that uv downloads.
    pack = (
        "mkdir -p /run/p/python/bin /run/p/python/lib; cd /run/p; cp /usr/bin/python3.13 python/bin; "
        "ln -s python3.13 python/bin/python3; cp -rL /usr/lib/python3.13 python/lib; tar -c python | gzip -1; "
        "mv /usr/bin/python3.13 /usr/bin/python3.9; ln -sf python3.9 /usr/bin/python3"
    )
    build = subprocess.run(box.root_shell(), input=pack.encode(), capture_output=True).stdout
    entry = {
        "name": "cpython",
        "arch": {"family": "x86_64", "variant": None},
        "os": "linux",
        "libc": "gnu",
        "major": 3,
        "minor": 13,
        "patch": 5,
        "prerelease": "",
        "url": f"{lab.mirror.url}/python.tar.gz",
        "sha256": hashlib.sha256(build).hexdigest(),
        "variant": None,
    }
    lab.mirror.put("python.tar.gz", build)
    box.write("/etc/pythons.json", json.dumps({"cpython-3.13.5-linux-x86_64-gnu": entry}))
    box.data["_env"] = {"UV_PYTHON_DOWNLOADS_JSON_URL": "/etc/pythons.json"}

    lab.converge(box, playbook="frameworks")
    assert box.host.file("/opt/dlbox/tensorflow/bin/python").linked_to.startswith("/opt/dlbox/python/")
    assert box.host.check_output(VERSION) == "2.22.1"

"""The source build and Bazel's step, with stand-ins for both. tests/slow has the real ones."""

import ast
import hashlib
import json
import subprocess

from lab import BIN, ROOT, wait_for
from standins import tensorflow


def ask(box, attribute):
    return box.host.check_output(f"tensorflow-python -c 'import tensorflow as t; print(t.{attribute})'")


def builds(*boxes):
    return [change for box in boxes for change in box.changes() if change.startswith("build TensorFlow")]


def test_one_build_serves_the_fleet(lab, source):
    # The source comes from a tag here, and one host would take a wheel but for the patch.
    repository = lab.mirror.root / "tensorflow.git"
    commands = (
        "tar xzf source.tar.gz; cd tensorflow; git init -q; git add .; git -c user.name=t -c user.email=t@example.org "
        f"commit -qm t; git tag v2.22.0; git clone -q --bare . {repository}; git -C {repository} update-server-info"
    )
    subprocess.run(["sh", "-ec", commands], cwd=lab.folder, check=True)
    (patch := lab.folder / "a fix.patch").write_text(tensorflow.PATCH)
    source |= {"tensorflow_source": f"{lab.mirror.url}/tensorflow.git", "tensorflow_patches": [str(patch)]}
    first = lab.host("ubuntu", "rtx5090", bazel_remote_cache="grpc://cache.example.org", **source)
    second, later = lab.clone(first, "titanv-1060"), lab.clone(first, "gtx1080ti")
    first.mount_small("/var/lib/dlbox-build", "10m")

    assert "would build TensorFlow 2.22.0" in lab.deploy(first, second, playbook="frameworks", flags=["--dry"]).ok().log
    lab.converge(first, second, playbook="frameworks")
    assert builds(first) == [] and len(builds(second)) == 1
    built = ast.literal_eval(ask(first, "built"))
    assert (built["targets"], built["user"], built["nice"]) == (["61", "70", "120"], "dlbox-build", 19)
    assert "--remote_cache=grpc://cache.example.org" in built["rc"] and "native" not in built["cpu"]
    assert ask(first, "__version__") == ask(second, "__version__") == "patched"
    assert second.host.check_output("bazel-7.7.1 --version") == "bazel 7.7.1"

    (stored,) = (lab.folder / "XDG_DATA_HOME/dlbox/wheels").glob("*/wheel.json")
    record = json.loads(stored.read_text())
    wheel = stored.with_name(record["file"])
    assert (record["format"], record["inputs"]["cuda"]) == (1, "12.9.1")
    assert record["sha256"] == hashlib.sha256(wheel.read_bytes()).hexdigest()

    # A new host with a covered card takes the stored wheel, unless that is damaged.
    whole = wheel.read_bytes()
    wheel.write_bytes(whole[:-1])
    assert "is damaged (its checksum has changed)" in lab.refused(later, playbook="frameworks")
    wheel.write_bytes(whole)
    lab.deploy(first, second, later, playbook="frameworks", flags=["-y", "--limit", later.name]).ok()
    assert ask(later, "built") == ask(first, "built") and builds(later) == []

    # Another CUDA is another build. Under --serial the first host builds for both.
    for box in (second, later):
        box.data |= {"dlbox_cuda": "12.8", "dlbox_download_via": "controller"}
    asking = [BIN / "pyinfra", "--serial", lab.inventory(later, second), "deploys/frameworks.py"]
    subprocess.run(asking, cwd=ROOT, input=b"\n", check=True, timeout=600)
    assert len(builds(second, later)) == 2
    assert ask(second, 'built["targets"]') == ask(later, 'built["targets"]') == "['61', '70']"


def test_a_build_outlives_its_controller_and_failures_keep_the_old_tensorflow(lab, source):
    box = lab.host("ubuntu", "rtx4090", tensorflow="2.20", **source)
    lab.deploy(box, playbook="frameworks").ok()
    box.data |= {"dlbox_tensorflow": "2.22", "dlbox_tensorflow_from": "source"}
    box.mount_small("/var/lib/dlbox-build", "40m")
    assert "has 0.0 GB free, and the build needs about 1 GB" in lab.refused(box, playbook="frameworks")
    box.data["dlbox_build_disk_gb"] = 0

    for fault, said in (
        ("configure", "configure wrote '3.5,7.0'"),
        ("toolchain", "no code for compute capability 8.9. It holds: sm_52"),
        ("compile", "kernel.cu.cc:7:3: error: 'tensor' was not declared"),
        ("disk", "The disk under /var/lib/dlbox-build is full"),
    ):
        box.sh(f"rm -f /etc/fault-*; touch /etc/fault-{fault}")
        run = lab.deploy(box, playbook="frameworks")
        assert run.status == 1 and said in run.log and "/var/log/dlbox/tensorflow-build.log" in run.log, run.log
    box.sh("rm /etc/fault-* /var/lib/dlbox-build/source/objects; touch /etc/fault-code")
    run = lab.deploy(box, playbook="frameworks", wheel_store=str(lab.folder / "bad"))
    assert run.status == 1 and "no code for compute capability 8.9. It holds: sm_35" in run.log, run.log
    assert ask(box, "__version__") == "2.20.0"

    box.sh("rm /etc/fault-*; touch /etc/fault-slow")
    box.data["dlbox_wheel_store"] = str(lab.folder / "good")
    with lab.launch(box, playbook="frameworks") as controller:
        wait_for(lambda: box.host.run("pgrep -f 'bazel --batch' -u dlbox-build").succeeded)
        controller.kill()
    started = builds(box)
    with lab.launch(box, playbook="frameworks") as controller:
        assert any("attaching to the build" in line for line in controller.stderr)
        box.sh("rm /etc/fault-slow")
        log = controller.stderr.read()
    assert controller.returncode == 0, log
    assert builds(box) == started and ask(box, "__version__") == "2.22.0"


def test_a_build_can_be_left_running_for_a_later_run_to_collect(lab, source):
    first = lab.host("ubuntu", "rtx5090", build_wait=False, torch=True, torch_mirror=None, **source)
    first.sh("touch /etc/fault-slow")
    second = lab.clone(first)
    log = lab.deploy(first, second).ok().log
    assert "The build takes roughly" in log and log.count("build goes on by itself") >= 2
    (builder,) = (box for box in (first, second) if builds(box))
    assert builder.changes()[-1].startswith("build TensorFlow") and "install PyTorch" in str(builder.changes())
    again = lab.deploy(first, second).ok()
    assert "The build is still running" in again.log and again.changed == []

    builder.sh("rm /etc/fault-slow; flock /run/dlbox-build.lock true")
    lab.deploy(first, second).ok()
    assert ask(first, "__version__") == ask(second, "__version__") == "2.22.0" and len(builds(first, second)) == 1
    assert "tensorflow==2.22.0" in first.sh("cat /opt/dlbox/tensorflow/constraints.txt")


def test_a_build_that_failed_unwatched_is_not_passed_over(lab, source):
    box = lab.host("ubuntu", "rtx5090", build_wait=False, **source)
    box.sh("touch /etc/fault-toolchain")
    lab.deploy(box).ok()
    box.sh("flock /run/dlbox-build.lock true")
    assert lab.doctor(box)["build-failed"]["severity"] == "error"
    box.sh("rm /etc/fault-toolchain; touch /etc/fault-slow")
    assert "Still needed The last build of TensorFlow ended with no wheel" in lab.deploy(box).log
    assert "build-failed" not in (found := lab.doctor(box)) and "build-running" in found


def test_bazel_is_checked_before_it_is_put_in_place(lab):
    box = lab.host("ubuntu", bazel="6.5.0", bazel_mirror=f"{lab.mirror.url}/checked")
    name = lab.mirror.bazel("checked", "6.5.0", tensorflow.bazel("6.5.0"))
    lab.mirror.put(name, tensorflow.bazel("6.5.0") + b"corrupt")
    downloads = lab.folder / "XDG_CACHE_HOME/dlbox/downloads"
    for via in ("host", "controller"):
        run = lab.deploy(box, playbook="bazel", download_via=via)
        assert run.status == 1 and "It was discarded" in run.log, run.log
        assert box.sh("find /opt /var/lib/dlbox /tmp /usr/local/bin ! -type d") == ""
    assert all(path.stat().st_size < 100 for path in downloads.iterdir())

    # The mirror now hangs up part way. Two hosts share the one download that is resumed.
    lab.mirror.put(name, tensorflow.bazel("6.5.0"))
    lab.mirror.flaky.add(f"/{name}")
    lab.mirror.requests.clear()
    twin = lab.clone(box)
    lab.converge(box, twin, playbook="bazel")
    assert lab.mirror.requests.count(f"/{name}") == 2
    assert twin.host.check_output("bazel --version") == "bazel 6.5.0"

    (local := lab.folder / "bazel").write_bytes(tensorflow.bazel("7.4.1"))
    checksum = hashlib.sha256(local.read_bytes()).hexdigest()
    assert "There is no checksum at" in lab.refused(box, playbook="bazel", bazel="7.0.0", bazel_file=str(local))
    assert "this is not Bazel 7.0.0" in lab.deploy(box, playbook="bazel", bazel_sha256=checksum).log
    lab.deploy(box, playbook="bazel", bazel="7.4.1").ok()
    assert box.host.check_output("bazel-6.5.0 --version; bazel-7.4.1 --version") == "bazel 6.5.0\nbazel 7.4.1"

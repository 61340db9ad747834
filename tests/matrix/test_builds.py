"""Builds that fail, that are left alone, and that are of other releases, with real Bazel and real nvcc."""

import gzip
import hashlib
import shutil
import subprocess

import pytest

from box import wait_for
from building import ask, builds, stored_wheels
from installed import BIN, as_released, command
from standins import tensorflow

pytestmark = pytest.mark.matrix
# The two checksums that the catalog knows for LLVM's archive.
PINNED = "3f986184ee126677dbd77edb16d6b82c057ec869fefd7a9871979941e52e837a"
ALSO_KNOWN = "00b1077e029fa57e6f2d9ac24936a49acf23ebc051b04f487131116258be6248"
KERNELS = "tensorflow/tools/pip_package/kernels.cu.cc"
SOURCE, LOG = "/var/lib/dlbox-build/source", "/var/log/dlbox/tensorflow-build.log"


def fails(lab, box, *words, **settings):
    run = lab.deploy(box, playbook="frameworks", **settings)
    assert run.status == 1 and all(said in run.log for said in words), run.log
    assert stored_wheels(lab) == []
    return run.log


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.mark.long
def test_the_second_releases_flags_and_scripts_fail_here(lab):
    """Its scripts lose their #include lines. With those put back, its flags are refused for their order."""
    box = lab.builder(tensorflow="2.21")
    log = lab.deploy(box, playbook="frameworks", release=lab.second_release).log
    assert "Compiling dlbox_check/program.cc failed" in log and "is not a member of" in box.sh(f"cat {LOG}"), log
    mended = shutil.copytree(lab.second_release, lab.folder / "mended")
    targets = mended / "src/dlbox/remote/lib/first-targets.sh"
    targets.write_text(targets.read_text().replace("#include", " #include"))
    box.sh("install /srv/toolchain/bin/x86_64-conda-linux-gnu-size /usr/bin/xxd")
    lab.deploy(box, playbook="frameworks", release=mended)
    assert "TF wheel shouldn't be built with CUDA dependencies" in box.sh(f"cat {LOG}")

    lab.converge(box, playbook="frameworks")
    assert ask(box, "built")["copts"] == ["-mavx"]


@pytest.mark.long
def test_each_failure_is_named_nothing_unproven_is_stored_and_the_old_tensorflow_stays(lab):
    box = lab.builder("rtx4090", tensorflow="2.20")
    lab.deploy(box, playbook="frameworks").ok()
    box.data |= {"dlbox_tensorflow": "2.21", "dlbox_tensorflow_from": "source"}
    box.mount_small("/var/lib/dlbox-build", "400m")
    assert "has 0.4 GB free, and the build needs about 1 GB" in lab.refused(box, playbook="frameworks")
    box.data["dlbox_build_disk_gb"] = 0

    (lab.mirror.root / tensorflow.LLVM_PATH).unlink()
    fails(lab, box, f"A download is dead: Bazel could not fetch {lab.mirror.url}/llvm/", "dlbox_tensorflow_wheel", LOG)
    assert "== Trying the toolchain" not in box.sh(f"cat {LOG}")
    box.write(f"/var/lib/dlbox-build/archives/{tensorflow.LLVM_PATH.partition('/')[2]}", tensorflow.LLVM)

    box.sh(f"cp {SOURCE}/{KERNELS} /root; echo 'tensor broken;' >>{SOURCE}/{KERNELS}")
    assert "download" not in fails(lab, box, 'error: identifier "tensor" is undefined').rpartition("build failed")[2]
    box.sh(f"cat /root/kernels.cu.cc >{SOURCE}/{KERNELS}; touch /etc/fault-disk")
    fails(lab, box, "The disk under /var/lib/dlbox-build is full")
    box.sh(f"rm {SOURCE}/objects; mv /etc/fault-disk /etc/fault-truncated")
    fails(lab, box, "the wheel is truncated")
    # Some releases have the wheel's whole folder as their output, which Bazel then makes read-only.
    box.sh(f"chmod a-w {SOURCE}/bazel-bin/tensorflow/tools/pip_package/wheel_house")
    fails(lab, box, "the wheel is truncated")
    box.sh("rm /etc/fault-truncated")
    for cards, said in (("sm_75", "It holds: sm_75"), ("compute_89", "no code for compute capability 8.9")):
        fails(lab, box, said, bazel_flags=[f"--repo_env=HERMETIC_CUDA_COMPUTE_CAPABILITIES={cards}"])

    (patch := lab.folder / "breaks.patch").write_text(tensorflow.PATCH.replace('"patched"', "absent"))
    fails(
        lab,
        box,
        "name 'absent' is not defined",
        "delete /var/lib/dlbox/wheels/",
        bazel_flags=[],
        tensorflow_patches=[str(patch)],
    )
    assert ask(box, "__version__") == "2.20.0"


def test_llvms_archive_is_taken_with_either_known_checksum_and_no_other(lab):
    first, second, third = (gzip.compress(gzip.decompress(tensorflow.LLVM), level, mtime=1) for level in (0, 1, 9))
    box = lab.builder(files=tensorflow.source_files(lab.mirror, pinned=PINNED))
    fails(lab, box, "A checksum has changed", f"source pins {PINNED}", "dlbox_tensorflow_patches")

    # The real archive is out of reach, so a copy of the installed package knows two small ones in its place.
    copy = lab.folder / "package"
    shutil.copytree(next(BIN.parent.glob("lib/*/site-packages/dlbox")), copy / "src/dlbox")
    shutil.copytree(copy / "src/dlbox/starter/deploys", copy / "deploys")
    text = (catalog := copy / "src/dlbox/catalog/frameworks.toml").read_text()
    assert f'["{PINNED}", "{ALSO_KNOWN}"]' in text
    catalog.write_text(text.replace(PINNED, sha256(first)).replace(ALSO_KNOWN, sha256(second)))
    tensorflow.serve(lab, tensorflow.source_files(lab.mirror, pinned=sha256(first)))

    def deploy():
        return command("pyinfra", "-y", lab.inventory(box), "deploys/frameworks.py", **as_released(copy))

    lab.mirror.put(tensorflow.LLVM_PATH, third)
    assert f"now has {sha256(third)}" in deploy().log and stored_wheels(lab) == []
    lab.mirror.put(tensorflow.LLVM_PATH, second)
    deploy().ok()
    assert ask(box, "NAME") == "TensorFlow"


def test_a_build_outlives_its_controller_whose_disk_is_full(lab):
    (store := lab.folder / "store").mkdir()
    box = lab.builder(wheel_store=str(store), bazel_remote_cache="grpc://127.0.0.1:9", bazel_flags=["--remote_cache="])
    box.sh("touch /etc/fault-slow")
    with lab.launch(box, playbook="frameworks") as controller:
        wait_for(lambda: "Compiling kernels" in box.sh(f"cat {LOG} || true"))
        controller.kill()
    assert "--remote_cache=grpc://127.0.0.1:9" in box.sh("cat /var/lib/dlbox-build/caches.bazelrc")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8k", "none", store], check=True)
    try:
        with lab.launch(box, playbook="frameworks") as controller:
            assert any("attaching to the build" in line for line in controller.stderr)
            box.sh("rm /etc/fault-slow")
            assert f"The controller's disk is full, under {store}" in controller.stderr.read()
    finally:
        subprocess.run(["umount", store], check=True)
    lab.deploy(box, playbook="frameworks").ok()
    assert len(builds(box)) == 1 and ask(box, "__version__").startswith("2.21.0")


def test_a_build_can_be_left_running_for_a_later_run_to_collect(lab):
    first = lab.builder(build_wait=False, torch=True, torch_mirror=None)
    first.sh("touch /etc/fault-slow")
    second = lab.clone(first)
    log = lab.deploy(first, second).waits().log
    assert "The build takes roughly" in log and log.count("build goes on by itself") >= 2
    (builder,) = (box for box in (first, second) if builds(box))
    assert builder.changes()[-1].startswith("build TensorFlow") and "install PyTorch" in str(builder.changes())
    again = lab.deploy(first, second).waits()
    assert "The build is still running" in again.log and again.changed == []

    builder.sh("rm /etc/fault-slow; flock /run/dlbox-build.lock true")
    lab.deploy(first, second).ok()
    assert ask(first, "built") == ask(second, "built") and len(builds(first, second)) == 1
    assert "tensorflow==2.21.0" in first.sh("cat /opt/dlbox/tensorflow/constraints.txt")


def test_a_build_that_failed_unwatched_is_not_passed_over(lab):
    box = lab.builder(build_wait=False)
    (lab.mirror.root / tensorflow.LLVM_PATH).unlink()
    lab.deploy(box).waits()
    box.sh("flock /run/dlbox-build.lock true")
    failed = lab.doctor(box)["build-failed"]
    assert failed["severity"] == "error" and "A download is dead" in failed["fix"]
    lab.mirror.put(tensorflow.LLVM_PATH, tensorflow.LLVM)
    box.sh("touch /etc/fault-slow")
    assert "Still needed The last build of TensorFlow ended with no wheel" in lab.deploy(box).log
    wait_for(lambda: "Compiling kernels" in box.sh(f"cat {LOG}"))
    found = str(lab.dlbox("doctor", box, "--json").json)
    assert "build-failed" not in found and "build-running" in found


def test_2_19_is_configured_and_built(lab):
    files = tensorflow.source_files(lab.mirror, "2.19.1")
    box = lab.builder("gtx1080ti", files, tensorflow="2.19", tensorflow_from="source", download_via="controller")
    # 2.19 has no Python 3.13, so the host's own goes by an older name. The wheel cannot be installed on that.
    box.sh("cp /usr/bin/python3.13 /usr/local/bin/python3.12; touch /etc/fault-configure")
    fails(lab, box, "configure wrote '3.5,7.0'")
    box.sh("rm /etc/fault-configure")
    lab.deploy(box, playbook="frameworks", build_wait=False).waits()
    box.sh("flock /run/dlbox-build.lock true; cd /root; python3 -m zipfile -e /var/lib/dlbox/wheels/*/*.whl .")
    module = box.sh("cat /root/tensorflow/__init__.py")
    assert "'2.19.1" in module and "'HERMETIC_CUDA_COMPUTE_CAPABILITIES': 'sm_61,compute_61'" in module


def test_under_serial_the_first_host_builds_for_both(lab):
    first = lab.builder("gtx1080ti", tensorflow_from="source")
    second = lab.clone(first, "rtx4090")
    command("pyinfra", "--serial", lab.inventory(first, second), "deploys/frameworks.py", typed="\n").ok()
    assert len(builds(first, second)) == len(stored_wheels(lab)) == 1
    assert ask(first, "built") == ask(second, "built")
    assert ask(first, "built")["HERMETIC_CUDA_COMPUTE_CAPABILITIES"] == "sm_61,sm_89,compute_89"

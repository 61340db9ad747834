"""The toolkit, cuDNN and loader steps."""

import pytest

from standins import packages
from standins.build import library_files, tar

LIB64 = "/usr/local/cuda/lib64"


@pytest.fixture
def steps(lab):
    playbook = lab.folder / "steps.py"
    playbook.write_text("from dlbox.deploys import cudnn, loader, toolkit\ntoolkit()\ncudnn()\nloader()\n")
    return str(playbook)


def relocated(box):
    """cuDNN's names in the toolkit. Each must be a link that leads somewhere."""
    found = box.sh("find -H /usr/local/cuda/include /usr/local/cuda/lib64 -name '*cudnn*' -printf '%f %y%Y\\n'")
    kinds = dict(line.split() for line in found.splitlines())
    assert set(kinds.values()) == {"lf"}
    return set(kinds)


def test_toolkits_lie_side_by_side_and_the_link_follows_the_setting(lab):
    box = lab.host("ubuntu", "rtx4090", tensorflow=False, cuda="12.8", cuda_extra=["11.8", "13.0"])
    lab.converge(box, playbook="toolkit")
    assert [toolkit["version"] for toolkit in lab.fact(box, "facts.Cuda")["toolkits"]] == ["11.8", "12.8", "13.0"]
    assert "release 12.8" in box.host.check_output("/usr/local/cuda/bin/nvcc")
    # The default gcc, 13, is too new for 11.8 alone.
    assert box.host.check_output("/usr/local/cuda-11.8/nvvm/bin/g++") == "g++-11"
    assert not box.host.file("/usr/local/cuda-12.8/nvvm/bin/g++").exists

    box.apt("install cuda-toolkit-13-2")
    assert lab.deploy(box, playbook="toolkit", cuda=None).ok().changed == []
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.8"
    lab.converge(box, playbook="toolkit", cuda="13")
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-13.2"


def test_a_hand_made_cuda_folder_is_adopted_or_kept_aside(lab):
    box = lab.host("ubuntu", tensorflow=False)
    box.write("/usr/local/cuda/bin/nvcc", "#!/bin/sh\necho mine\n", "755")
    box.write("/usr/local/cuda/include/cuda.h", "#define CUDA_VERSION 12060\r\n")
    assert lab.deploy(box, playbook="toolkit").ok().changed == []

    lab.converge(box, playbook="toolkit", cuda="12.9")
    assert box.host.file("/usr/local/cuda").linked_to == "/usr/local/cuda-12.9"
    assert box.host.check_output("/usr/local/cuda-12.6/bin/nvcc") == "mine"


def test_each_layout_of_nvidias_debs_is_relocated_and_stale_links_go(lab, steps):
    box = lab.host("ubuntu", "gtx1080ti", tensorflow=False)
    still_loaded = set()
    for cuda, wanted, version in (
        ("10.2", "7", "7.6.5"),
        ("12.9", "8", "8.9.7"),
        ("12.9", "9.3", "9.3.0"),
        ("12.9", "9.10", "9.10.2"),
    ):
        if cuda == "10.2":
            box.write("/tmp/gcc.deb", packages.Deb("g++-8", "1", {"/usr/bin/g++-8": "#!/bin/sh\n"}).build())
            box.sh("dpkg -i /tmp/gcc.deb")
        lab.converge(box, playbook=steps, cuda=cuda, cudnn=wanted)
        headers, libraries = packages.cudnn_parts(version)
        names = {f"{name}.h" for name in headers} | {
            f"{n}.so{end}" for n in libraries for end in ("", f".{version[0]}")
        }
        assert relocated(box) == names | still_loaded
        if wanted == "8":
            still_loaded = {name for name in names if name.endswith(".so.8")}
        assert box.loaded(f"{LIB64}/libcudnn.so") == version
        assert lab.fact(box, "facts.Cudnn")["header"] == version
    assert box.packages()["libcudnn8"] == "8.9.7.29-1+cuda12.2"


def test_links_follow_an_update_that_a_copy_would_hide(lab, steps):
    box = lab.host("ubuntu", "rtx4090", tensorflow=False, cuda="12.9")
    lab.deploy(box, playbook="toolkit").ok()
    # As people install cuDNN by hand: copy the files in, list the folder, run ldconfig.
    headers, _ = packages.cudnn_parts("9.3.0")
    copies = {f"/include/{name}.h": text for name, text in headers.items()} | library_files(
        "/lib", "libcudnn", 9, "9.3.0"
    )
    box.write("/tmp/copy.tgz", tar(copies))
    box.write("/etc/ld.so.conf.d/cuda.conf", f"{LIB64}/stubs\n{LIB64}\n/opt/mine/lib\n")
    box.sh("tar -xf /tmp/copy.tgz -C /usr/local/cuda/targets/x86_64-linux; ldconfig")
    assert lab.deploy(box, playbook="cudnn").ok().changed == []  # it works, so it stays

    old = [f"libcudnn9-{part}cuda-12=9.10.2.21-1" for part in ("", "dev-", "headers-")]
    box.apt(f"install {' '.join(old)}")
    assert box.loaded("libcudnn.so.9") == "9.3.0"
    lab.converge(box, playbook=steps)
    assert box.loaded("libcudnn.so.9") == "9.10.2"
    assert "libcudnn.so.9.3.0" not in relocated(box)
    assert box.sh("find /var/backups/dlbox -name libcudnn.so.9.3.0")
    assert box.sh("grep ^/ /etc/ld.so.conf.d/cuda.conf").split() == [LIB64, "/opt/mine/lib"]

    box.apt("upgrade")
    assert box.loaded(f"{LIB64}/libcudnn.so") == box.loaded("libcudnn.so.9") == "9.14.0"
    assert lab.deploy(box, playbook=steps).ok().changed == []


def test_cudnn_from_an_archive_then_a_wheel(lab, steps):
    archive = lab.folder / "cudnn-linux-x86_64-8.9.7.29_cuda12-archive.tar.gz"
    box = lab.host("ubuntu", "rtx4090", tensorflow=False, cuda="12.9", cudnn_archive=str(archive))
    assert "the controller has no such file" in lab.refused(box)

    archive.write_bytes(b"<html>Please log in</html>")
    run = lab.deploy(box, playbook=steps)
    assert run.status == 1 and "tar:" in run.log
    assert box.sh("find /opt/dlbox -type f") == ""

    archive.write_bytes(tar(packages.cudnn_tree("8.9.7.29", "cudnn-archive")))
    lab.converge(box, playbook=steps)
    assert box.loaded("libcudnn.so.8") == "8.9.7"

    # An archive for Arm, by its name or only by its content, and one that holds another version than it says.
    arm = packages.cudnn_tree("8.9.6.50", "cudnn-archive")
    arm = {name: data[:18] + b"\xb7" + data[19:] if ".so" in name else data for name, data in arm.items()}
    for name, files, said in (
        ("sbsa-8.9.6.50", arm, "which is for sbsa"),
        ("x86_64-8.9.6.50", arm, "cannot be loaded here"),
        ("x86_64-8.9.5.30", packages.cudnn_tree("8.9.6.50", "top"), "name says cuDNN 8.9.5.30, but it holds 8.9.6"),
    ):
        (other := lab.folder / f"cudnn-linux-{name}_cuda12-archive.tar.gz").write_bytes(tar(files))
        run = lab.deploy(box, playbook=steps, cudnn_archive=str(other))
        assert run.status == 1 and said in run.log and box.loaded("libcudnn.so.8") == "8.9.7", run.log

    lab.converge(box, playbook=steps, cudnn_archive=None, cudnn_source="wheel")
    assert box.loaded("libcudnn.so.9") == "9.29.0"
    assert box.loaded("libcudnn.so.8") == "8.9.7"

    # As if a run had stopped just before ldconfig.
    box.sh("ldconfig -f /dev/null")
    assert box.host.run("python3 -c 'import ctypes; ctypes.CDLL(\"libcudnn.so.9\")'").failed
    lab.converge(box, playbook="loader")
    assert box.loaded("libcudnn.so.9") == "9.29.0"


def test_cudnn_alone_needs_a_toolkit(lab):
    assert "Run the toolkit step first" in lab.refused(lab.host("ubuntu"), playbook="cudnn")


def test_peoples_files_stay_in_a_toolkit_that_dlbox_laid_out(lab):
    box, root = lab.provisioned("debian"), "/usr/local/cuda-12.4"
    box.sh(f"echo mine >{root}/include/nccl.h; ln -s /opt/gone/libnccl.so {root}/lib64")
    assert lab.deploy(box).ok().changed == []

    # A release upgrade has replaced the toolkit behind the links.
    box.sh("sed -i s/12040/12060/ /usr/include/cuda.h")
    lab.converge(box)
    assert box.sh(f"find {root} ! -type d | sort") == f"{root}/include/nccl.h\n{root}/lib64/libnccl.so"
    assert box.sh("realpath /usr/local/cuda") == "/usr/local/cuda-12.6"

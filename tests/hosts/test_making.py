"""dlbox-venv makes environments from people's files, finds what is wrong in them, and makes dead ones again."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from box import wait_for
from projects import commit
from standins.build import library, tar, wheel
from students import VERSIONS, as_ada, mend, torch, with_torch

# Like flash-attn's, it imports PyTorch and asks for nvcc before it says anything.
SETUP = """
import os, subprocess, setuptools, torch
nvcc = subprocess.check_output([os.environ["CUDA_HOME"] + "/bin/nvcc", "--version"], text=True)
open("fast.py", "w").write(f"built = {(torch.__version__, nvcc.split()[-1], os.environ['TORCH_CUDA_ARCH_LIST'])!r}")
setuptools.setup(name="fast", version="1", py_modules=["fast"])
"""


@pytest.fixture
def box(lab):
    box = with_torch(lab)
    box.install_card()
    box.write("/usr/local/cuda/bin/nvcc", "#!/bin/sh\necho Cuda compilation tools, release 12.9\n", "755")
    return box


def test_a_file_stands_on_the_shared_framework_or_gets_a_build_for_the_cards(lab, box):
    box.write("/home/ada/loose.txt", "lightning\r\n")
    said = as_ada(box, f"dlbox-venv -r loose.txt loose && loose/bin/{VERSIONS.replace(', numpy.__file__', '')}")
    assert "It stands on torch-2.14.1" in said and "is sound" in said and "status 0" in said, said
    said = as_ada(box, "loose/bin/python -m pip install torch==2.6.0")
    assert "dlbox-venv torch==2.6.0 NEW_FOLDER" in said, said

    said = as_ada(box, "dlbox-venv torch==2.13.0 lightning old --dry; ls old")
    assert "PyTorch 2.13.0+cu126 for CUDA 12.6" in said and "No such file" in said, said
    script = "dlbox-venv torch==2.13.0 old && . old/bin/activate && echo $CUDA_HOME $TORCH_CUDA_ARCH_LIST; deactivate"
    said = as_ada(box, f"{script}; echo $CUDA_HOME ${{CUDAARCHS-unset}}; old/bin/pip install -q numpy")
    assert "2.13.0+cu126 can use" in said and "/usr/local/cuda-12.9 6.1\n/usr/local/cuda unset\nstatus 0" in said, said

    box.write("/home/ada/new.txt", "torch==2.16.0\ntorchvision==0.31.0\nlightning\n")
    lab.mirror.requests.clear()
    said = as_ada(box, "dlbox-venv -r new.txt new; ls new")
    assert "no code for the GTX 1080" in said and "No such file" in said and not lab.mirror.requests, said
    said = as_ada(box, next(line for line in said.splitlines() if line.startswith("    dlbox-venv")))
    assert "2.14.1+cu126 can use" in said and "status 0" in said, said


def test_what_needs_pytorch_in_order_to_build_comes_after_it(lab, box):
    lab.mirror.put("own/fast/fast-1.tar.gz", tar({"fast-1/setup.py": SETUP}))
    box.write("/home/ada/proj/ops/setup.py", SETUP)
    box.write("/home/ada/proj/local.txt", "-e ./ops\ntorch\n")
    box.sh("chown -R ada /home/ada")
    for arguments, version in (("fast torch==2.6.0", "2.6.0"), ("-r proj/local.txt", "2.14.1+cu126")):
        said = as_ada(
            box, f"rm -rf env; dlbox-venv {arguments} env && env/bin/python -c 'import fast; print(fast.built)'"
        )
        assert f"('{version}', '12.9', '6.1')" in said, said
    assert box.sh("env -i /opt/dlbox/torch/bin/python -c 'import os; print(os.environ[\"CUDA_HOME\"])'").endswith(
        "12.9"
    )


def test_a_run_that_fails_or_is_killed_leaves_nothing(lab, box):
    slow = "import time, os; open('/tmp/building', 'w'); time.sleep(60)"
    backend = "import setuptools.build_meta as m\nfrom setuptools.build_meta import *\ndef build_wheel(*a, **k):\n    "
    project = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "b"\nbackend-path = ["."]\n'
    project += '[project]\nname = "s"\nversion = "1"'
    box.write("/home/ada/slow/pyproject.toml", project)
    box.write("/home/ada/slow/b.py", backend + slow)
    assert "cannot access 'a'" in as_ada(box, "dlbox-venv no-such-package a/b; ls a")
    box.sh("chown -R ada /home/ada")
    box.start_as("ada", "env HOME=/home/ada dlbox-venv numpy /home/ada/slow /home/ada/a/b")
    wait_for(lambda: box.host.file("/tmp/building").exists)
    box.sh("pkill -9 -of 'bin/dlbox-venv'")
    wait_for(lambda: not box.sh("ls /home/ada/a 2>/dev/null && echo there; pgrep -u ada || true"), 20)


def extension(name, source):
    """A real extension module, with more C in it."""
    code = f"""
    static struct {{ long base[5]; char *name, *doc; long size; void *rest[5]; }} module = {{{{1}}, "{name}", 0, -1}};
    void *PyModule_Create2(void *, int);
    void *PyInit_{name}() {{ return PyModule_Create2(&module, 1013); }}
    {source}
    """
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "made"], input=code.encode(), cwd=folder, check=True
        )
        return Path(folder, "made").read_bytes()


def test_the_check_names_the_package_and_the_cause(lab, box):
    nccl = "nvidia/nccl/lib/libnccl.so.2"
    abi = "extern int _ZN3c105ErrorC2ESs; int *use = &_ZN3c105ErrorC2ESs;"
    late = 'const char *late = "libcudnn_ops_infer.so.8";'
    lab.mirror.index(
        "own",
        [
            wheel("nvidia-nccl-cu12", "2.27", {nccl: library("libnccl.so.2", "for CUDA 12")}),
            wheel("nvidia-nccl-cu11", "2.21", {nccl: library("libnccl.so.2", "for CUDA 11.8")}),
            torch("2.7.0", "12.6", "sm_60", ["nvidia-nccl-cu12"]),
            wheel("sound", "1", {"sound/__init__.py": "from . import _c", "sound/_c.so": extension("_c", "")}),
            wheel("flash-attn", "2.8", {"flash_attn_2_cuda.so": extension("flash_attn_2_cuda", abi)}),
            wheel("ctranslate2", "4.4.0", {"ct2/__init__.py": "from . import _c", "ct2/_c.so": extension("_c", late)}),
            wheel(
                "lazy",
                "1",
                {"lazy/__init__.py": "", "lazy/_c.so": extension("_c", "extern int gone; int *use = &gone;")},
            ),
            # As OpenCV's, its module cannot be imported by the name of its file.
            wheel("own-loader", "1", {"own/__init__.py": "__path__ = []", "own/_c.so": extension("_c", "")}),
            wheel("plots", "1", {"plots.py": "import sound"}, ["sound"]),
            wheel("nvidia-cudnn-cu12", "8.9.7.29", {"nvidia/cudnn/lib/libcudnn.so.8": library("libcudnn.so.8", "8")}),
        ],
    )
    said = as_ada(box, "dlbox-venv sound plain")
    assert "1 of its 2 packages have other native code" in said and "it has no framework" in said, said
    assert "has been moved from /home/ada/plain" in as_ada(box, "mv plain moved; dlbox-venv check moved")
    assert "numpy 2.0.0 has lost its folder" in as_ada(
        box, "dlbox-venv numpy lost; rm -r lost/lib/*/site-packages/numpy; dlbox-venv check lost"
    )
    assert "is sound" in as_ada(box, "dlbox-venv own-loader own")
    assert "is sound" in as_ada(box, "dlbox-venv torch==2.7.0 sound env")

    def broken_by(command, words):
        said = as_ada(box, f"{command}; dlbox-venv check env")
        assert words in said and "status 1" in said, said
        return said

    def is_mended(said):
        assert "is sound" in (after := as_ada(box, f"{mend(said)}; dlbox-venv check env")), said + after

    is_mended(broken_by("uv pip install -qp env nvidia-nccl-cu11", "nvidia-nccl-cu11 2.21 has overwritten"))
    is_mended(broken_by("rm env/lib/*/site-packages/sound/_c.so", "sound 1 has lost its library"))
    is_mended(
        broken_by(
            "uv pip install -qp env ctranslate2", "ctranslate2 4.4.0 cannot use the cards: it opens libcudnn.so.8"
        )
    )
    broken_by(
        "uv pip uninstall -qp env ctranslate2; uv pip install -qp env flash-attn",
        "flash-attn 2.8 was built for another C++ ABI",
    )
    broken_by("uv pip uninstall -qp env flash-attn; uv pip install -qp env lazy", "lazy 1 does not import")
    script = "uv pip install -qp env plots; uv pip uninstall -qp env lazy sound"
    is_mended(broken_by(script, "It needs sound, and it is not installed"))
    is_mended(
        broken_by("export CUDA_HOME=/usr/local/cuda-11.1", "CUDA_HOME names /usr/local/cuda-11.1, which has no nvcc")
    )

    lab.mirror.index("own", [torch("2.0.1", "11.7", "sm_60")])
    said = as_ada(box, "uv venv -q hand; uv pip install -qp hand torch==2.0.1; dlbox-venv check hand")
    assert "built for CUDA 11, and the nvcc in /usr/local/cuda is 12.9" in said and "dlbox_cuda_extra" in said, said


def test_an_environment_that_has_lost_its_python_is_named_and_made_again(lab, box):
    box.sh("cp /usr/bin/python3.13 /usr/local/bin/python3.12")
    script = "mkdir proj; uv venv -qp /usr/local/bin/python3.12 proj/.venv; uv pip install -qp proj/.venv lightning"
    assert "status 0" in as_ada(box, f"{script} torch==2.6.0 'numpy<2'; echo mine >proj/.venv/notes; bash -lic true")
    box.sh("rm /usr/local/bin/python3.12")
    assert "ada's environment /home/ada/proj/.venv is dead" in lab.doctor(box)["environment-dead"]["message"]
    box.sh("rm /etc/apt/sources.list.d/dlbox-cuda.sources")
    box.sysfs("simulated")  # the stand-in frameworks cannot pass a benchmark
    assert "/home/ada/proj/.venv is dead" in lab.deploy(box).ok().log.partition("--> Summary")[2]
    assert "dlbox-venv rebuild '/home/ada/proj/.venv'" in as_ada(box, "bash -lic true")
    assert "dlbox-venv rebuild" in as_ada(box, "dlbox-venv check proj/.venv")

    listing = "find /home/ada/proj | sort"
    before = box.sh(listing)
    box.card_faults(old="0")
    assert "is as it was" in as_ada(box, "dlbox-venv rebuild proj/.venv") and box.sh(listing) == before
    box.card_faults()
    said = as_ada(box, "dlbox-venv rebuild proj/.venv && uv pip freeze -p proj/.venv && cat proj/.venv/notes")
    assert {"lightning==2.5", "numpy==1.26.4", "torch==2.6.0", "mine"} <= set(said.split()), said
    assert "environment-dead" not in lab.doctor(box) and "rebuild" not in as_ada(box, "bash -lic true")


def test_a_project_installs_as_pip_would(lab, box):
    lab.mirror.index("theirs", [torch("2.5.0", "12.4", "sm_60")])
    lab.mirror.index("stale", [wheel("numpy", "1.0", {"numpy.py": ""})])
    commit(box, "tool.git", {"setup.py": "import setuptools; setuptools.setup(name='tool', version='1')"})
    box.write("/srv/own.txt", f"--index-url {lab.mirror.url}/theirs\ntorch\n")
    box.write("/srv/extra.txt", f"--extra-index-url {lab.mirror.url}/stale\nnumpy>=1.20\n")
    calls = "p.pip(requirements='/srv/own.txt')\np.pip(requirements='/srv/extra.txt')\np.pip('git+file:///home/lab/origin/tool.git')"
    (path := lab.folder / "demo.py").write_text(
        f"from dlbox.project import Project\np = Project('demo')\np.venv('3.13')\n{calls}"
    )
    lab.deploy(box, playbook=str(path)).ok()
    listing = box.sh("ls /home/lab/.local/share/dlbox/projects/demo/env/lib/*/site-packages")
    assert all(f"{name}.dist-info" in listing for name in ("torch-2.5.0", "numpy-2.0.0", "tool-1")), listing
    assert lab.deploy(box, playbook=str(path)).ok().changed == []


def test_a_run_that_gave_a_new_pytorch_its_nvcc_can_be_undone(lab, box):
    assert box.sh("cat /opt/dlbox/torch/cuda.json")
    lab.deploy(box, playbook="undo").ok()
    assert not box.host.file("/opt/dlbox/torch").exists


def test_a_rehearsed_upgrade_names_what_would_die_and_what_is_in_the_way(lab, box):
    assert "status 0" in as_ada(box, "dlbox-venv numpy plain --no-check && dlbox-venv torch standing --no-check")
    box.sh("apt-mark hold zsh")
    upgrade = lab.dlbox("plan", box, "--os", "Ubuntu 26.04", "--json").json["hosts"][box.name]["upgrade"]
    assert [one["folder"] for one in upgrade["environments"]] == ["/home/ada/plain", "/home/ada/standing"]
    assert (upgrade["holds"], upgrade["shared_venvs"]) == (["zsh"], ["TensorFlow", "PyTorch"])
    assert "no upgrade leads to debian13" in lab.dlbox("plan", box, "--os", "debian13").stdout
    assert "refused" in lab.dlbox("plan", box, "--os", "noble", "--torch", "0.1").stdout

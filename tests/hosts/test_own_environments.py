"""dlbox-venv as an ordinary user meets it, with the real pip and uv, and a project's choice of framework."""

from urllib.parse import quote

import pytest

from standins.build import library, wheel
from standins.packages import LIB
from students import VERSIONS, as_ada, mend, torch, with_torch


@pytest.fixture
def box(lab):
    return with_torch(lab)


def test_a_private_environment_keeps_the_hosts_framework(lab, box):
    assert {"g++", "python3-dev"} <= box.packages().keys()
    box.sh("mkdir /opt/dlbox/torch/bin/__pycache__")  # as pip leaves it, after a package with a script
    lab.mirror.requests.clear()
    assert "status 0" in as_ada(box, "dlbox-venv torch 'my proj/.venv'") and not lab.mirror.requests
    assert "not an empty folder" in as_ada(box, "dlbox-venv torch 'my proj'")
    enter, shared = "cd 'my proj'; . .venv/bin/activate", box.host.file("/opt/dlbox/torch").linked_to
    before = box.sh(f"find {shared} ! -name '*.pyc' -type f | sort | xargs md5sum")

    for installer in ("pip", "uv pip"):
        said = as_ada(box, f"{enter}; {installer} install lightning 'numpy<2' && {VERSIONS}")
        assert "2.14.1+cu126 /home/ada/my proj/.venv/" in said and "status 0" in said, said
        said = as_ada(
            box,
            f"{enter}; {installer} install 'torchvision>0.30' || {VERSIONS}; {installer} install -U torch; pip list",
        )
        assert "2.14.1+cu126 /home" in said and "2.16.0\n" not in said.partition("Version")[2], said
    said = as_ada(box, f"cd 'my proj'; uv pip install torchvision; .venv/bin/{VERSIONS}")
    assert "the host's torch is used" in said and "2.14.1+cu126 /home" in said, said
    assert box.sh(f"find {shared} ! -name '*.pyc' -type f | sort | xargs md5sum") == before

    assert "0.29.1+cu126" in as_ada(box, f"{enter}; uv pip uninstall torchvision; pip install 'torchvision<0.30'")

    as_ada(box, "mv 'my proj' moved")
    assert "status 0" in as_ada(box, "moved/.venv/bin/python -m pip install --force-reinstall --no-deps lightning")
    lab.deploy(box, torch="2.13").ok()
    assert (
        f"{shared} stays, for a user's own environment, /home/ada/moved/.venv."
        in lab.dlbox("prune", box, "-y").ok().log
    )
    assert "2.14.1+cu126" in as_ada(box, f"moved/.venv/bin/{VERSIONS}")
    as_ada(box, "rm -r moved; dlbox-venv torch moved/.venv")
    lab.dlbox("prune", box, "-y").ok()
    assert not box.host.file(shared).exists


def test_an_environment_follows_what_the_admin_adds_and_keeps_the_users_settings(lab, box):
    lab.mirror.index("private", [wheel("labkit", "1", {"labkit.py": ""})])
    box.write("/home/ada/.pip/pip.conf", f"[global]\nextra-index-url = {lab.mirror.url}/private\n")
    admin = f"PIP_INDEX_URL={box.index} torch-python -m pip"
    assert "status 0" in as_ada(box, "dlbox-venv torch env && env/bin/pip install labkit")
    script = "export UV_CONSTRAINT=mine; . env/bin/activate; deactivate; echo $UV_CONSTRAINT"
    assert "mine" in as_ada(box, script)

    box.sh(f"{admin} install torchvision 'numpy<2'")
    said = as_ada(box, "env/bin/pip freeze; env/bin/python -c 'import torch, torchvision; print(torch.__version__)'")
    assert {"torchvision==0.29.1+cu126", "numpy==1.26.4", "2.14.1+cu126"} <= set(said.split()), said
    box.sh(f"{admin} uninstall -y torchvision")
    assert "status 0" in as_ada(box, "env/bin/pip install torchvision && env/bin/python -c 'import torchvision'")


def test_any_environment_is_checked_and_its_mend_works(lab, box):
    box.install_card()

    assert "has no bin/python" in as_ada(box, "dlbox-venv check .")
    assert "it has no framework" in as_ada(box, "uv venv -q bare; python3 -m venv full; dlbox-venv check bare")
    for folder, version, cause in (("bare", "2.15.0+cpu", "for the CPU alone"), ("full", "2.16.0", "no code for the")):
        said = as_ada(box, f"uv pip install -qp {folder} torch=={version}; dlbox-venv check ~/{folder}/")
        assert cause in said and "status 1" in said, said
        assert "2.14.1+cu126 can use" in as_ada(box, f"{mend(said)}; dlbox-venv check {folder}")

    path = "mkdir -p cudnn; touch cudnn/libcudnn.so.9; export LD_LIBRARY_PATH=/opt/mpi:$HOME/cudnn"
    said = as_ada(box, f"{path}; dlbox-venv check full")
    assert "/home/ada/cudnn, on LD_LIBRARY_PATH" in said and mend(said).strip() == "export LD_LIBRARY_PATH=/opt/mpi"

    # Only LD_LIBRARY_PATH leads to this host's driver. The mend keeps that folder, and every other that does no harm.
    box.write("/opt/stubs/libcuda.so.1", library("libcuda.so.1", "stub"))
    box.write("/opt/nccl/libnccl.so.2", library("libnccl.so.2", "2.27"))
    box.sh(f"mkdir /opt/driver; mv {LIB}/libcuda.so* /opt/driver; ldconfig")
    kept = "/opt/nccl:/root/lib:/opt/driver"
    for hiding in (["/opt/stubs"], ["/opt/stubs", "/home/ada/cudnn"]):
        said = as_ada(box, f"export LD_LIBRARY_PATH={':'.join(hiding)}:{kept}; dlbox-venv check full")
        assert f"by {' and '.join(hiding)}, on" in said and mend(said).strip() == f"export LD_LIBRARY_PATH={kept}", said
    assert "can use" in as_ada(box, f"{mend(said)}; dlbox-venv check full")
    box.sh(f"mv /opt/driver/* {LIB}; ldconfig")

    assert "dlbox-venv: You may not use /root/env: Permission denied" in as_ada(box, "dlbox-venv check /root/env")
    said = as_ada(box, "touch /tmp/full; dlbox-venv check full; rm /tmp/full")
    assert "other jobs fill or hold a card" in said and "uninstall" not in said
    box.card_faults(full="2")
    assert "other jobs fill or hold a card" in as_ada(box, "dlbox-venv check full")
    box.card_faults()
    said = as_ada(box, "PYTHONHOME=/nowhere dlbox-venv check full")
    assert "unset PYTHONHOME" in said and "admin" not in said

    said = as_ada(box, "python3 -m venv tv; tv/bin/pip install -q torchvision; dlbox-venv check tv")
    assert "No broken requirements" in as_ada(
        box, f"{mend(said)}; tv/bin/pip check; tv/bin/python -c 'import torchvision'"
    )
    box.card_faults(old="0")
    assert "built for CUDA 12, and this host's driver runs up to CUDA 11" in as_ada(box, "dlbox-venv check full")


def test_jax_suits_the_cards_and_a_project_is_refused_what_does_not(lab):
    box = lab.provisioned()
    lab.converge(box, jax=True)
    assert box.host.check_output("jax-python -c 'import jax; print(jax.__version__)'") == "0.12.1"
    listing = box.sh("ls /opt/dlbox/jax/lib/*/site-packages")
    assert "jax_cuda12_plugin" in listing and "nvidia_cudnn_cu12-9.10.2.21" in listing

    def project(line):
        start = 'from dlbox.project import Project\np = Project("demo")\np.venv("3.13")\n'
        (lab.folder / "demo.py").write_text(start + line)
        return lab.deploy(box, playbook=str(lab.folder / "demo.py"))

    direct, content = torch("2.9.1+cu130", "13.0", "sm_75")
    lab.mirror.put(f"files/{direct}", content)
    box.write(f"/srv/{direct}", content)
    for line, cause in (
        (
            f'p.pip("torch @ {lab.mirror.url}/files/{quote(direct)}")',
            "PyTorch for CUDA 13.0 cannot",
        ),
        (f'p.pip("/srv/{direct}")', "PyTorch for CUDA 13.0 cannot"),
        ('p.jax(version="0.3")', "JAX 0.3 is asked for, but dlbox knows no such release"),
        ('p.pip("JAX[cuda13]")', "needs compute capability 7.5"),
        ('p.pip("torchvision")', "would install torch==2.16.0. PyTorch 2.16 for CUDA 13.2 cannot run here"),
        ('p.pip("jax[cuda12]", "nvidia-cudnn-cu12>9.11")', "cuDNN 9.10 is the last with code for the GTX 1080 Ti"),
    ):
        run = project(line)
        assert run.status == 1 and cause in run.log, run.log
    site = "ls /home/*/.local/share/dlbox/projects/demo/env/lib/*/site-packages"
    assert "torch" not in box.sh(site) and "jax" not in box.sh(site)
    project("p.jax()").ok()
    assert "nvidia_cudnn_cu12-9.10.2.21" in box.sh(site) and project("p.jax()").changed == []


def test_a_requirements_file_is_refused_a_tensorflow_with_no_code_for_the_card(lab):
    box = lab.host("ubuntu", "rtx5090", tensorflow=False)
    box.write("/srv/base.txt", "tensorflow[and-cuda]==2.20.*\r\n".encode("utf-16"))
    box.write("/srv/requirements.txt", "-r base.txt")
    start = 'from dlbox.project import Project\np = Project("demo")\np.venv("3.13")\n'
    (lab.folder / "demo.py").write_text(start + 'p.pip(requirements="/srv/requirements.txt")')
    assert "TensorFlow 2.20 cannot run here" in lab.deploy(box, playbook=str(lab.folder / "demo.py")).log

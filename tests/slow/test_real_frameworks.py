"""The real PyTorch, JAX and TensorFlow, from the package index, on a host whose card is simulated."""

import json
import shlex

import pytest

import cuda_extension
from projects import serve_micromamba
from shared import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("name", "version"), [("torch", "2.10"), ("jax", True), ("tensorflow", "2.21")])
def test_it_installs_trains_and_serves_a_users_environment(lab, name, version):
    # 2.10 is the last PyTorch whose build on the package index runs on Debian's driver.
    box = lab.bare("rtx4090", kernel=True, **{"tensorflow": False, name: version})
    lab.converge(box, playbook="frameworks")
    box.write("/srv/workload/train.py", (ROOT / "src/dlbox/benchmark/train.py").read_text())
    result = json.loads(box.host.check_output(f"{name}-python /srv/workload/train.py {name}").rpartition("dlbox ")[2])
    assert result["last_loss"] < 0.8 * result["first_loss"] and bool(result["compiled_step"]) == (name != "jax")

    print(box.host.check_output(f"bash -c 'time dlbox-venv {name} ~/own; du -sm ~/own' 2>&1"))
    assert int(box.host.check_output("du -sm ~/own").split()[0]) < 50
    box.host.check_output(f"~/own/bin/pip install -q tqdm && ~/own/bin/python -c 'import tqdm, {name}'")
    if name == "tensorflow":
        # As TensorFlow does it: by name, from one of its own libraries.
        folders = "grep -aoE '[$]ORIGIN[^:]*nvidia/[a-z_]+/lib' libtensorflow_framework.so.2 | sed 's/.ORIGIN/./'"
        each = f"for folder in $({folders}); do ldd $folder/libcusolver.so.11 2>/dev/null || true; done"
        found = box.sh(f"cd /opt/dlbox/tensorflow/lib/*/site-packages/tensorflow; {each}")
        assert "libcublas" in found and "not found" not in found
        box.host.check_output("~/own/bin/pip install -q numpy==2.6.0")
        assert "install 'numpy<2.6'" in box.host.run("dlbox-venv check ~/own").stdout


def test_a_user_gets_an_older_pytorch_with_an_nvcc_that_builds_its_extensions(lab):
    box = lab.bare("rtx4090", kernel=True, tensorflow=False, micromamba_url=serve_micromamba(lab))
    lab.converge(box, playbook="frameworks")
    box.sh("useradd -m ada")
    for name, text in {**cuda_extension.FILES, "requirements.txt": "./ops\ntorch==2.4.1\nnumpy\n"}.items():
        box.write(f"/home/ada/paper/{name}", text)
    box.sh("chown -R ada /home/ada")

    def as_ada(script):
        return box.sh(f"runuser -u ada -- bash -lc {shlex.quote(f'cd ~/paper; {script}')} 2>&1")

    print(said := as_ada("time dlbox-venv -r requirements.txt .venv"))
    assert "PyTorch 2.4.1 for CUDA 12.1" in said and "nvcc 12.1 matches PyTorch, and compiles" in said
    code = "import torch, twice; print(torch.ops.paper.twice)"
    said = as_ada(f". .venv/bin/activate; python -c '{code}'; cuobjdump -lelf .venv/lib/*/site-packages/twice*.so")
    assert "paper.twice" in said and "sm_89" in said

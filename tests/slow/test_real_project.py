"""
deploys/gainsight.py on a local project of GainSight's shape, with Debian 12's real CUDA 11.8, a real conda
environment and NVIDIA's real cuDNN wheel. PyTorch and Nsight Compute are stand-ins.
"""

import pytest

from projects import built, commit, gainsight, serve_micromamba
from standins import packages
from standins.build import Deb, wheel

pytestmark = pytest.mark.slow

SIM, TRACER = "backend/accel-sim/gpu-simulator", "backend/accel-sim/util/tracer_nvbit"
SETUP = "import setuptools; setuptools.setup(name='scalesim', packages=['scalesim'])"
PROGRAM = """#include <cstdio>
#include <cuda.h>
#include <cudnn.h>
__global__ void kernel() {}
int main(int count, char **) { if (count > 1) cuInit(0); std::printf("%d %zu\\n", CUDA_VERSION, cudnnGetVersion()); }
"""


def makefile(output):
    nvcc = "nvcc -arch=sm_$(firstword $(SMS) $(CUDAARCHS)) $< $(LDFLAGS) -lcudnn -Xlinker --as-needed -o $@"
    return f"{output}: main.cu\n\tmkdir -p $(dir $@)\n\t{nvcc} -lcuda\n"


def make_repositories(box):
    commit(box, "nvbit.git", {"core/libnvbit.a": ""})
    files = {
        "requirements.txt": "six\n",
        ".gitignore": "setup.sh\n",
        "lib/pybind11/README": "",
        f"{TRACER}/nvbit_release/placeholder": "",
        f"{SIM}/setup_environment.sh": "export SET_UP=1\n",
        "workloads/polybenchGpu/CUDA/compileCodes.sh": "touch done\n",
        "backend/scalesim/scale-sim-v2/setup.py": SETUP,
        "backend/scalesim/scale-sim-v2/scalesim/scale.py": "save_disk_space=True\n",
    }
    outputs = {"backend/ncu-nvbit": "tool", TRACER: "tracer_tool/tracer_tool.so", SIM: "bin/release/accel-sim.out"}
    for folder, output in outputs.items():
        files |= {f"{folder}/main.cu": PROGRAM, f"{folder}/Makefile": makefile(output)}
    commit(box, "gainsight.git", files, "git submodule -q add ../nvbit.git lib/nvbit_release")
    commit(box, "samples.git", {"main.cu": PROGRAM, "Makefile": makefile("bin/sample")})
    box.host.check_output("git -C origin/samples.git tag v11.8")
    commit(box, "samples.git", {"main.cu": "too new"})
    commit(box, "pytorch-examples.git", {"README": ""})
    benchmarks = {"src/setup_environment": "", "src/Makefile": "all:\n\ttouch built\ndata:\n\tmkdir ../data_dirs\n"}
    commit(box, "accel-sim-benchmarks.git", benchmarks)


def test_the_manual_route_with_its_workloads(lab, monkeypatch):
    box = lab.bare("gtx1080ti", "debian12", cuda_repo=False, tensorflow=False, micromamba_url=serve_micromamba(lab))
    companions = [wheel(name, "1", {}) for name in ("torchdata", "torchtext", "torchvision", "torchaudio")]
    lab.mirror.index("torch/cu118", [packages.framework_wheel("torch", "2.7.1+cu118"), *companions])
    box.data |= {
        "dlbox_torch_mirror": f"{lab.mirror.url}/torch",
        "dlbox_cuda_samples_source": "/home/lab/origin/samples.git",
    }
    box.data |= {"gainsight_git": "/home/lab/origin", "gainsight_workloads": True}
    home = "/opt/nvidia/nsight-compute/2025.1.0"
    tool = {f"{home}/ncu": "#!/bin/sh\n", f"{home}/extras/python/ncu_report.py": ""}
    box.write("/tmp/nsight.deb", Deb("nsight-compute-2025.1.0", "2025.1.0.14-1", tool).build())
    box.sh("dpkg -i /tmp/nsight.deb")
    make_repositories(box)
    monkeypatch.setenv("HUGGINGFACE_TOKEN", "hf_s3cret")
    playbook = gainsight(lab)

    print(lab.deploy(box, playbook=playbook).ok().log)
    since = len(box.changes())
    assert lab.deploy(box, playbook=playbook).ok().changed == [] and len(box.changes()) == since

    def activated(script):
        return box.host.check_output(f"cd gainsight; . ./setup.sh; {script}")

    assert activated(f"{SIM}/bin/release/accel-sim.out") == "11080 91002"
    assert "stubs" not in activated(f"ldd {SIM}/bin/release/accel-sim.out; echo $LD_LIBRARY_PATH")
    assert "sm_61" in activated("cuobjdump --list-elf workloads/cuda-samples-11.8/bin/sample")
    code = "import ncu_report, six, sys, torch; from scalesim import scale; "
    code += "print(sys.version_info[1], torch.__version__, scale.save_disk_space)"
    assert activated(f"cd /; test -d $CONDA_PREFIX/lib64/python3.12 && python -c '{code}'") == "12 2.7.1+cu118 False"
    assert activated("echo $HUGGINGFACE_TOKEN; grep -rlF s3cret . setup.sh || true") == "hf_s3cret"

    commit(box, "gainsight.git", {f"{SIM}/main.cu": PROGRAM.replace("%d", "new %d")})
    lab.deploy(box, playbook=playbook).ok()
    assert built(box, since) == ["Accel-Sim"] and activated(f"{SIM}/bin/release/accel-sim.out").startswith("new")

    (extra := lab.folder / "extra.py").write_text(
        "from dlbox.project import Project\nProject('gainsight').conda('3.12', ['ninja'])\n"
    )
    assert [len(lab.deploy(box, playbook=str(extra)).ok().changed) for _ in "12"] == [1, 0]

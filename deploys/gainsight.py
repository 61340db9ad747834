"""
GainSight, after its installation guide. Run dl_box first. Inventory data: gainsight_route ("manual", "pull" or
"build"), gainsight_workloads (True adds the optional ones), gainsight_user, gainsight_git, gainsight_registry_user.
The controller's environment gives HUGGINGFACE_TOKEN, and GAINSIGHT_REGISTRY_TOKEN to pull.
"""

from pyinfra import host
from pyinfra.facts.docker import DockerImage
from pyinfra.operations import docker as stock
from pyinfra.operations import server

from dlbox.deploys import base_packages, docker, docker_login, nsight
from dlbox.project import Project

data, image = host.data.get, "scr.svc.stanford.edu/tambe-lab/gainsight:latest"
route, workloads = data("gainsight_route", "manual"), data("gainsight_workloads", False)
git = data("gainsight_git", "git@code.stanford.edu:tambe-lab")
SIM, TRACER = "backend/accel-sim/gpu-simulator", "backend/accel-sim/util/tracer_nvbit"
SCALE, MAKE = "backend/scalesim/scale-sim-v2", "make -j$(nproc)"
PACKAGES = """git openssh-client wget build-essential vim cmake xutils-dev bison zlib1g-dev flex libglu1-mesa-dev
    libssl-dev libxml2-dev libboost-all-dev freeglut3-dev libxmu-dev libxi-dev"""

if route not in ("manual", "pull", "build"):
    server.shell(name=f"Refuse gainsight_route {route!r}: it is not manual, pull or build", commands="false")
p = Project("gainsight", user=data("gainsight_user"), cuda="11.8" if route == "manual" else None)
p.require((64 if route == "build" else 33) + (20 if workloads else 0), 16, "x86_64", ("Kepler", "Hopper"))
p.secrets("HUGGINGFACE_TOKEN")
if route != "pull":
    p.clone(f"{git}/gainsight.git")
if route != "manual":
    docker()  # the guide used 27.3.1 and 1.17.4: dlbox_docker and dlbox_container_toolkit pin them
if route == "pull":
    docker_login(image.partition("/")[0], data("gainsight_registry_user", "oauth2"), "GAINSIGHT_REGISTRY_TOKEN")
    if not host.get_fact(DockerImage, object_id=image, _sudo=True):
        stock.image(name="Pull the image", image=image, _sudo=True)
elif route == "build":
    p.image("gainsight:latest", target="final")
else:
    base_packages(PACKAGES.split())
    p.toolkit(cudnn="9")
    nsight("2025.1.0")
    p.conda("3.12")
    p.directory("logs")
    p.link(f"{TRACER}/nvbit_release", "lib/nvbit_release")
    p.link("backend/ncu-nvbit/libnvbit.a", "lib/nvbit_release/core/libnvbit.a")
    p.link(f"{SIM}/extern/pybind11", "lib/pybind11")
    p.link("$ENV/lib64", "$ENV/lib")
    p.torch("torchdata", "torchtext", "torchvision", "torchaudio")
    p.pip(requirements="requirements.txt")
    p.replace(f"{SCALE}/scalesim/scale.py", "save_disk_space=True", "save_disk_space=False")
    folders = {"ACCELSIM_ROOT": SIM, "GPGPUSIM_ROOT": f"{SIM}/gpgpu-sim", "BASH_ROOT": TRACER, "TRACER_PATH": TRACER}
    folders |= {"GPUAPPS_ROOT": "workloads/accel-sim-benchmarks", "TRACER_TOOLS": f"{TRACER}/tracer_tool"}
    variables = {name: f"$PROJECT_ROOT/{folder}" for name, folder in folders.items()}
    variables |= {"CUDA_INSTALL_PATH": "$CUDA_HOME", "PTXAS_CUDA_INSTALL_PATH": "$CUDA_HOME", "NCU_VERSION": "2025.1.0"}
    variables["TRACER_LIB"] = "$TRACER_TOOLS/tracer_tool.so"
    variables["TRACER_POST_PROCESS"] = "$TRACER_TOOLS/traces-processing/post-traces-processing"
    p.activation(variables, link="setup.sh")
    p.build("NVBit", MAKE, "backend/ncu-nvbit", inputs=[".", "../../lib/nvbit_release"])
    p.build("the tracer", MAKE, TRACER, inputs=[".", "nvbit_release"], outputs=["tracer_tool/tracer_tool.so"])
    p.build("Accel-Sim", f"source setup_environment.sh || true; {MAKE}", SIM, outputs=["bin/release/accel-sim.out"])
    p.build("Polybench", "bash compileCodes.sh", "workloads/polybenchGpu/CUDA")
    p.build("SCALE-Sim", "pip install .", SCALE, inputs=[".", "$ENV/bin/python"])
if route == "manual" and workloads:
    p.cuda_samples("workloads")
    p.clone(f"{git}/pytorch-examples.git", "workloads/pytorch-examples")
    p.clone(f"{git}/accel-sim-benchmarks.git", BENCH := "workloads/accel-sim-benchmarks")
    p.build("the benchmarks", "source src/setup_environment || true; make all -i -j$(nproc) -C src", BENCH)
    p.build("their data", "make data -C src; rm -f all.gpgpu-sim-app-data.tgz", BENCH, inputs=[], outputs=["data_dirs"])

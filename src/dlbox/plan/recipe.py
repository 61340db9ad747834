"""How TensorFlow is configured and compiled, for each of its eras."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dlbox import versions
from dlbox.plan.build import is_hermetic
from dlbox.plan.stack import Build, WheelId


@dataclass(frozen=True)
class Recipe:
    # The environment of configure. It must write those in `checked` into its file just as they are.
    variables: Mapping[str, str]
    checked: Mapping[str, str]
    flags: Sequence[str]
    # In tensorflow/tools/pip_package.
    target: str


def tools(build: Build) -> list[str]:
    """What configure and the packaging script import."""
    version = build.inputs["tensorflow"]
    old = ["keras-preprocessing"] if versions.between(version, None, "2.10") else []
    return ["numpy" if is_hermetic(version) else "numpy<2", "packaging", "requests", "setuptools", "wheel", *old]


def recipe(build: Build, wheel: WheelId, toolkit: str, python: str, jobs: int) -> Recipe:
    inputs, version = build.inputs, build.inputs["tensorflow"]
    gcc = f"/usr/bin/gcc-{inputs['gcc']}"
    variables = {
        "PYTHON_BIN_PATH": python,
        "USE_DEFAULT_PYTHON_LIB_PATH": "1",
        "TF_PYTHON_VERSION": inputs["python"],
        "TF_NEED_CUDA": "1",
        "TF_CUDA_CLANG": "0",
        "GCC_HOST_COMPILER_PATH": gcc,
        "CC": gcc,
        "CC_OPT_FLAGS": " ".join(["-Wno-sign-compare", *(f"-m{flag.replace('_', '.')}" for flag in wheel.cpu_flags)]),
        **dict.fromkeys(("TF_NEED_ROCM", "TF_NEED_TENSORRT", "TF_SET_ANDROID_WORKSPACE"), "0"),
    }
    flags = [
        "--config=opt",
        "--config=cuda",
        f"--jobs={jobs}",
        "--color=no",
        "--curses=no",
        "--show_progress_rate_limit=10",
    ]
    if is_hermetic(version):
        # Native code for each card, and PTX of the newest for cards yet to come.
        # The kernel generator takes compute_N alone to mean PTX alone.
        targets = [*(f"sm_{sm}" for sm in wheel.sass), f"compute_{wheel.sass[-1]}"]
        checked = {
            "HERMETIC_CUDA_COMPUTE_CAPABILITIES": ",".join(targets),
            "HERMETIC_CUDA_VERSION": inputs["cuda"],
            "HERMETIC_CUDNN_VERSION": inputs["cudnn"],
        }
        variables["HERMETIC_PYTHON_VERSION"] = inputs["python"]
        # These come after every --config, since some of those set the same variables.
        last = {**checked, "HERMETIC_PYTHON_VERSION": inputs["python"], "TF_NVCC_CLANG": "1"}
        flags.append("--config=cuda_wheel")
        if build.brings_compiler:
            flags += ["--config=cuda_nvcc", "--repo_env=USE_PYWRAP_RULES=1"]
        else:
            # What cuda_nvcc stands for, since 2.18 has another name for it, and what its cuda_clang adds for Clang.
            flags += ["--action_env=TF_NVCC_CLANG=1", "--@local_config_cuda//:cuda_compiler=nvcc"]
            flags += ["--copt=-Qunused-arguments", "--copt=-Wno-gnu-offsetof-extensions"]
            flags.append("--host_copt=-Wno-gnu-offsetof-extensions")
            last |= dict.fromkeys(("CC", "CLANG_CUDA_COMPILER_PATH"), f"/usr/bin/clang-{build.clang}")
        flags += [f"--repo_env={name}={value}" for name, value in last.items()]
    else:
        checked = {"TF_CUDA_COMPUTE_CAPABILITIES": ",".join(wheel.capabilities)}
        variables |= {
            "TF_CUDA_VERSION": inputs["cuda"],
            "TF_CUDNN_VERSION": str(versions.major(inputs["cudnn"])),
            # A distribution keeps part of its toolkit in /usr.
            "TF_CUDA_PATHS": f"{toolkit},/usr",
        }
    target = "wheel" if versions.between(version, "2.17", None) else "build_pip_package"
    if target == "wheel":
        flags.append("--repo_env=WHEEL_NAME=tensorflow")
    return Recipe(variables, checked, [*flags, *inputs["flags"]], target)

"""How TensorFlow is configured and compiled, for each of its eras."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dlbox import versions
from dlbox.plan.build import is_hermetic
from dlbox.plan.stack import Build, WheelId

_QUIET = ("--color=no", "--curses=no", "--show_progress_rate_limit=10")


@dataclass(frozen=True)
class Recipe:
    flags: Sequence[str]
    # In tensorflow/tools/pip_package.
    target: str = "wheel"
    # The environment of configure, which is not run if there is none. It must write those in `checked` into its
    # file just as they are.
    variables: Mapping[str, str] = field(default_factory=dict)
    checked: Mapping[str, str] = field(default_factory=dict)


def tools(build: Build) -> list[str]:
    """What configure and the packaging script import. From 2.20, Bazel fetches all that they need."""
    version = build.inputs["tensorflow"]
    if build.brings_compiler:
        return []
    old = ["keras-preprocessing"] if versions.between(version, None, "2.10") else []
    return ["numpy" if is_hermetic(version) else "numpy<2", "packaging", "requests", "setuptools", "wheel", *old]


def recipe(build: Build, wheel: WheelId, toolkit: str, python: str, jobs: int) -> Recipe:
    if build.brings_compiler:
        found = _as_released(build, wheel)
    elif is_hermetic(build.inputs["tensorflow"]):
        found = _with_hosts_clang(build, wheel, python)
    else:
        found = _with_hosts_cuda(build, wheel, toolkit, python)
    return replace(found, flags=[*_QUIET, f"--jobs={jobs}", *found.flags])


def _as_released(build: Build, wheel: WheelId) -> Recipe:
    """
    From 2.20: the configuration of TensorFlow's own releases, with only the changes that whole builds for Blackwell
    have made. They compile with nvcc, since that configuration's Clang does not know those cards.
    """
    variables = _hermetic_versions(build, wheel)
    variables |= {"HERMETIC_PYTHON_VERSION": build.inputs["python"], "USE_PYWRAP_RULES": "True"}
    # That configuration takes AVX for granted.
    for_old_processors = [] if "avx" in wheel.cpu_flags else ["--copt=-mno-avx"]
    return Recipe(_in_order(build, ["release_gpu_linux", "cuda_nvcc"], variables, for_old_processors))


def _with_hosts_clang(build: Build, wheel: WheelId, python: str) -> Recipe:
    """2.18 and 2.19, whose release configuration works only inside TensorFlow's own container."""
    checked, python_version = _hermetic_versions(build, wheel), {"HERMETIC_PYTHON_VERSION": build.inputs["python"]}
    compilers = dict.fromkeys(("CC", "CLANG_CUDA_COMPILER_PATH"), f"/usr/bin/clang-{build.clang}")
    variables = checked | python_version | compilers | {"TF_NVCC_CLANG": "1", "WHEEL_NAME": "tensorflow"}
    # What cuda_nvcc stands for, since 2.18 has another name for it, and what its cuda_clang adds for Clang.
    others = ["--action_env=TF_NVCC_CLANG=1", "--@local_config_cuda//:cuda_compiler=nvcc", "--copt=-Qunused-arguments"]
    others += ["--copt=-Wno-gnu-offsetof-extensions", "--host_copt=-Wno-gnu-offsetof-extensions"]
    flags = _in_order(build, ["opt", "cuda"], variables, others)
    return Recipe(flags, "wheel", _answers(build, wheel, python) | python_version, checked)


def _with_hosts_cuda(build: Build, wheel: WheelId, toolkit: str, python: str) -> Recipe:
    """Up to 2.17, which build with the CUDA and the cuDNN that the host has."""
    inputs = build.inputs
    answers = _answers(build, wheel, python) | {
        "TF_CUDA_VERSION": inputs["cuda"],
        "TF_CUDNN_VERSION": str(versions.major(inputs["cudnn"])),
        # A distribution keeps part of its toolkit in /usr.
        "TF_CUDA_PATHS": f"{toolkit},/usr",
    }
    checked = {"TF_CUDA_COMPUTE_CAPABILITIES": ",".join(wheel.capabilities)}
    flags = ["--config=opt", "--config=cuda"]
    if versions.between(inputs["tensorflow"], "2.17", None):
        return Recipe([*flags, "--repo_env=WHEEL_NAME=tensorflow", *inputs["flags"]], "wheel", answers, checked)
    return Recipe([*flags, *inputs["flags"]], "build_pip_package", answers, checked)


def _in_order(build: Build, configs: Sequence[str], variables: Mapping[str, str], others: Sequence[str]) -> list[str]:
    """
    The flags of a build from 2.18 on, with the user's own among them. Of two flags for one thing, the later wins.
    Any config that includes `cuda` links CUDA's libraries in, which the wheel's rule refuses, and sets versions of its
    own. So `cuda_wheel`, which turns that off, is the last config, and our variables come after it.
    """
    own = build.inputs["flags"]
    own_configs = [flag for flag in own if flag.startswith("--config=")]
    return [
        *(f"--config={name}" for name in configs),
        *own_configs,
        "--config=cuda_wheel",
        *others,
        *(f"--repo_env={name}={value}" for name, value in variables.items()),
        *(flag for flag in own if flag not in own_configs),
    ]


def _hermetic_versions(build: Build, wheel: WheelId) -> dict[str, str]:
    # Native code for each card, and PTX of the newest for cards yet to come.
    # The kernel generator takes compute_N alone to mean PTX alone.
    targets = [*(f"sm_{sm}" for sm in wheel.sass), f"compute_{wheel.sass[-1]}"]
    return {
        "HERMETIC_CUDA_COMPUTE_CAPABILITIES": ",".join(targets),
        "HERMETIC_CUDA_VERSION": build.inputs["cuda"],
        "HERMETIC_CUDNN_VERSION": build.inputs["cudnn"],
    }


def _answers(build: Build, wheel: WheelId, python: str) -> dict[str, str]:
    """The answers to the questions that configure asks in every release, as its environment variables."""
    gcc = f"/usr/bin/gcc-{build.inputs['gcc']}"
    return {
        "PYTHON_BIN_PATH": python,
        "USE_DEFAULT_PYTHON_LIB_PATH": "1",
        "TF_PYTHON_VERSION": build.inputs["python"],
        "TF_NEED_CUDA": "1",
        "TF_CUDA_CLANG": "0",
        "GCC_HOST_COMPILER_PATH": gcc,
        "CC": gcc,
        "CC_OPT_FLAGS": " ".join(["-Wno-sign-compare", *(f"-m{flag.replace('_', '.')}" for flag in wheel.cpu_flags)]),
        **dict.fromkeys(("TF_NEED_ROCM", "TF_NEED_TENSORRT", "TF_SET_ANDROID_WORKSPACE"), "0"),
    }

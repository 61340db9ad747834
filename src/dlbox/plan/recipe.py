"""The commands that configure and compile TensorFlow, for each of its eras."""

from shlex import join, quote

from dlbox import paths, versions
from dlbox.plan.build import is_hermetic
from dlbox.plan.stack import Build, WheelId

_PACKAGE = "tensorflow/tools/pip_package"


def tools(build: Build) -> list[str]:
    """What configure and the packaging script import."""
    version = build.inputs["tensorflow"]
    old = ["keras-preprocessing"] if versions.between(version, None, "2.10") else []
    return ["numpy" if is_hermetic(version) else "numpy<2", "packaging", "requests", "setuptools", "wheel", *old]


def script(build: Build, wheel: WheelId, toolkit: str, python: str, jobs: int) -> str:
    """Shell that runs in the checkout with `bazel` on its PATH, and leaves a wheel in "$out"."""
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
        *older, newest = (cc.replace(".", "") for cc in wheel.capabilities)
        checked = {
            "HERMETIC_CUDA_COMPUTE_CAPABILITIES": ",".join([*(f"sm_{sm}" for sm in older), f"compute_{newest}"]),
            "HERMETIC_CUDA_VERSION": inputs["cuda"],
            "HERMETIC_CUDNN_VERSION": inputs["cudnn"],
        }
        variables["HERMETIC_PYTHON_VERSION"] = inputs["python"]
        # These come after every --config, since some of those set the same variables.
        last = {**checked, "HERMETIC_PYTHON_VERSION": inputs["python"], "CC": gcc}
        flags += ["--config=cuda_wheel", *(f"--repo_env={name}={value}" for name, value in last.items())]
        if versions.between(version, "2.20", None):
            flags.append("--repo_env=USE_PYWRAP_RULES=1")
    else:
        checked = {"TF_CUDA_COMPUTE_CAPABILITIES": ",".join(wheel.capabilities)}
        variables |= {
            "TF_CUDA_VERSION": inputs["cuda"],
            "TF_CUDNN_VERSION": str(versions.major(inputs["cudnn"])),
            # A distribution keeps part of its toolkit in /usr.
            "TF_CUDA_PATHS": f"{toolkit},/usr",
        }
    if versions.between(version, "2.17", None):
        target, package = "wheel", f'cp bazel-bin/{_PACKAGE}/wheel_house/*.whl "$out"'
        flags.append("--repo_env=WHEEL_NAME=tensorflow")
    else:
        target, package = "build_pip_package", f'bazel-bin/{_PACKAGE}/build_pip_package "$out"'

    exports = " ".join(f"{name}={quote(value)}" for name, value in (variables | checked).items())
    readback = "".join(f"confirm {name} {quote(value)}\n" for name, value in checked.items())
    return f"""
export {exports}
"$PYTHON_BIN_PATH" configure.py
# configure exits 0 after falling back to capabilities of its own.
confirm() {{
    written=$(tr -d '"' <.tf_configure.bazelrc | sed -n "s/.*[ =]$1=//p" | tail -n 1)
    [ "$written" = "$2" ] && return
    echo "error: configure wrote '$written' for $1, not '$2'. Is this the source of TensorFlow {version}?"; exit 1
}}
{readback}
# Later releases download a Clang of their own unless told not to, and it cannot target every card.
local_compiler=; if grep -qE '^(build|common):clang_local ' .bazelrc; then local_compiler=--config=clang_local; fi
# With --batch no server stays behind, holding gigabytes.
bazel --batch --output_user_root={paths.BUILD}/bazel --bazelrc={paths.BUILD}/caches.bazelrc build $local_compiler \\
    {join([*flags, *inputs["flags"]])} //{_PACKAGE}:{target}
{package}
"""

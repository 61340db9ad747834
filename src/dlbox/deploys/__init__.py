"""
The whole deploy, and each of its steps. All are configured by `dlbox_*` inventory keys.

    from dlbox.deploys import dl_box

    dl_box()

Each is one pyinfra operation. It takes pyinfra's global arguments, such as `_if`, and returns the operation's meta.
"""

from collections.abc import Sequence
from typing import Any

from dlbox.bridge import operation
from dlbox.bridge.operation import OperationMeta, add

# isort: split
from dlbox import steps

__all__ = [
    "base_packages",
    "bazel",
    "benchmark",
    "cuda_repo",
    "cudnn",
    "data_drive",
    "dl_box",
    "docker",
    "docker_login",
    "driver",
    "frameworks",
    "is_managed",
    "loader",
    "nsight",
    "reboot",
    "toolkit",
    "undo",
    "unmanage",
]
_END_TRIAL = steps.kernels.end_trial(follows_benchmark=False)


def is_managed() -> bool:
    """Whether the present host may be changed. dlbox's operations ask that themselves. Ask it before yours."""
    return operation.is_managed()


def dl_box(**arguments: Any) -> OperationMeta:
    """Turn a workstation into a deep-learning machine, or confirm that it still is one."""
    return add(
        "dl_box | Set up the repositories, driver, toolkit, cuDNN, loader and frameworks", steps.wanted, arguments
    )


def data_drive(**arguments: Any) -> OperationMeta:
    """Mount dlbox_data_drive on dlbox_data_mount, at every boot. If it is blank, partition and format it first."""
    return add("data_drive | Set up the data drive", [steps.data_drive.STEP], arguments)


def base_packages(packages: Sequence[str] = (), **arguments: Any) -> OperationMeta:
    """
    Install `packages` and dlbox_packages, and with dlbox_base_packages the build tools and scientific Python.
    With dlbox_upgrade, upgrade everything but the driver and its kernel first.
    """
    return add("base_packages | Install the base packages", [steps.base.step(packages)], arguments)


def cuda_repo(**arguments: Any) -> OperationMeta:
    """
    Add NVIDIA's repository for this release, with its key checked by fingerprint. Other entries for it are
    backed up and disabled.
    """
    return add("cuda_repo | Set up the repositories", [steps.repositories.ALWAYS], arguments)


def driver(**arguments: Any) -> OperationMeta:
    """
    Install the planned driver in one apt transaction, freeze it with its kernel, and keep nouveau and nova off the
    cards. It never changes the driver under a running job. One that works is replaced only if the new one can be
    loaded in the same run.
    """
    return add("driver | Switch the driver", [steps.driver.STEP, steps.reboot.AFTER_SWAP, _END_TRIAL], arguments)


def toolkit(**arguments: Any) -> OperationMeta:
    """Install the planned toolkits side by side, and point /usr/local/cuda at the chosen one."""
    return add("toolkit | Install the CUDA toolkit", [steps.toolkit.STEP], arguments)


def cudnn(**arguments: Any) -> OperationMeta:
    """Install cuDNN from NVIDIA's debs, its wheel or an archive, and link it into the toolkit."""
    return add("cudnn | Relocate cuDNN", [steps.cudnn.STEP], arguments)


def loader(**arguments: Any) -> OperationMeta:
    """Put /usr/local/cuda/lib64 in the loader's cache, and set PATH and CUDA_HOME for login shells."""
    return add("loader | Set up the loader", [steps.loader.STEP], arguments)


def nsight(version: str | None = None, **arguments: Any) -> OperationMeta:
    """
    Install Nsight Compute, with ncu in /opt/dlbox/nsight/bin and its Python API in /opt/dlbox/nsight/python.
    dlbox_nsight overrides the version.
    """
    return add("nsight | Set up Nsight Compute", [steps.nsight.step(version or True)], arguments)


def docker(**arguments: Any) -> OperationMeta:
    """
    Install Docker and the NVIDIA Container Toolkit, and give Docker the nvidia runtime. dlbox_docker and
    dlbox_container_toolkit choose the versions.
    """
    return add("docker | Set up Docker", [steps.docker.STEP], arguments)


def docker_login(registry: str, user: str, token_variable: str, **arguments: Any) -> OperationMeta:
    """Log root's Docker in to a registry, with the token in that variable of the controller's environment."""
    return add(f"docker_login | Log in to {registry}", [steps.docker.login(registry, user, token_variable)], arguments)


def bazel(**arguments: Any) -> OperationMeta:
    """Install the Bazel that the planned TensorFlow is built with, as /usr/local/bin/bazel-VERSION."""
    return add("bazel | Install Bazel", [steps.bazel.STEP], arguments)


def frameworks(**arguments: Any) -> OperationMeta:
    """
    Install TensorFlow, and PyTorch and JAX if asked, for every user of the host. Where no wheel fits, TensorFlow is
    built, once for the fleet.
    """
    return add("frameworks | Install the frameworks", steps.FRAMEWORKS, arguments)


def reboot(**arguments: Any) -> OperationMeta:
    """With dlbox_reboot on, reboot a host whose driver needs it, and wait until it is back."""
    return add("reboot | Load the new driver", [steps.reboot.AFTER_SWAP, steps.reboot.STEP, _END_TRIAL], arguments)


def benchmark(*, soak: float = 0, programs: Sequence[str] = (), **arguments: Any) -> OperationMeta:
    """
    Measure every idle GPU, and fail the host if one falls short. `soak` holds the load for that many minutes.
    `programs` are CUDA programs on the host, to run and to check for native code.
    """
    return add("benchmark | Verify on the GPUs", [steps.benchmark.required_to_pass(soak, programs)], arguments)


def undo(run: str | None = None, **arguments: Any) -> OperationMeta:
    """Reverse the run of that name, or the one in dlbox_undo_run, or else the last that the chosen hosts had."""
    from dlbox.steps.undo import step  # no other playbook pays for importing it

    return add("undo | Reverse a run", [step(run)], arguments)


def unmanage(**arguments: Any) -> OperationMeta:
    """Remove dlbox's pins, and leave the stack working."""
    from dlbox.steps.unmanage import STEP

    return add("unmanage | Leave the host to apt", [STEP], arguments)

"""
The whole deploy, and each of its steps. All are configured by `dlbox_*` inventory keys.

    from dlbox.deploys import dl_box

    dl_box()
"""

from dlbox.deploys._base import base_packages
from dlbox.deploys._bazel import bazel
from dlbox.deploys._benchmark import benchmark
from dlbox.deploys._cuda_repo import cuda_repo
from dlbox.deploys._cudnn import cudnn
from dlbox.deploys._data_drive import data_drive
from dlbox.deploys._dl_box import dl_box
from dlbox.deploys._docker import docker, docker_login
from dlbox.deploys._driver import driver
from dlbox.deploys._frameworks import frameworks
from dlbox.deploys._loader import loader
from dlbox.deploys._nsight import nsight
from dlbox.deploys._reboot import reboot
from dlbox.deploys._toolkit import toolkit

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
    "loader",
    "nsight",
    "reboot",
    "toolkit",
]

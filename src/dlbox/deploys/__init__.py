"""
The whole deploy and each of its steps, for a playbook of your own. Most are also a playbook in `deploys/`. All are
configured by the settings.

Each call is one pyinfra operation. It takes pyinfra's global arguments, such as `name`, `_if`, `_retries` and
`_ignore_errors`, and returns the operation's meta, so `_if=loader().did_change` works. Hosts wait for each other only
between calls. A dry run previews each call on top of those before it. It cannot see the effects of operations that are
not dlbox's, and lists a call even if its `_if` will skip it.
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
    """
    Whether the present host may be changed. pyinfra's own operations know nothing of `dlbox_manage`, so ask this before
    them.

    .. code:: python

        if is_managed():
            base_packages(["tmux"])
    """
    return operation.is_managed()


def dl_box(**arguments: Any) -> OperationMeta:
    """
    Turn a workstation into a deep-learning machine, or confirm that it still is one.

    It installs `dlbox-hold`, and then runs `data_drive`, `base_packages`, `cuda_repo`, `driver`, `toolkit`, `cudnn`,
    `loader`, `nsight`, `docker`, `bazel`, `frameworks` and `reboot`, each as far as the settings ask for it. It sets up
    the services and the cards that depend on the loaded driver, builds TensorFlow if it must, and ends with `benchmark`
    if the stack has not passed yet. A host with no NVIDIA card, or whose cards are all bound to vfio, gets none of the
    GPU stack.

    .. code:: python

        dl_box()
    """
    return add(
        "dl_box | Set up the repositories, driver, toolkit, cuDNN, loader and frameworks", steps.wanted, arguments
    )


def data_drive(**arguments: Any) -> OperationMeta:
    """
    Mount `dlbox_data_drive` on `dlbox_data_mount`, by UUID and with `nofail`, now and at every boot.

    A disk that has no signature, and starts with 4 MiB of zeros, gets one GPT partition and ext4, where every user may
    make a folder. One that holds a single ext, xfs or btrfs filesystem is mounted. Any other is refused, and never
    written to. So is a folder that holds files, and an `/etc/fstab` by which the next boot would mount another disk
    there, mount this one elsewhere, or skip it. If Docker or containerd keeps its files on the drive, its service is
    made to wait for the mount.

    .. code:: python

        data_drive()
    """
    return add("data_drive | Set up the data drive", [steps.data_drive.STEP], arguments)


def base_packages(packages: Sequence[str] = (), **arguments: Any) -> OperationMeta:
    """
    Install `dlbox_packages`, and with `dlbox_base_packages` the build tools and scientific Python. With
    `dlbox_upgrade`, upgrade everything that is not frozen first.

    + packages: More Debian packages to install.

    .. code:: python

        base_packages(["tmux", "htop"])
    """
    return add("base_packages | Install the base packages", [steps.base.step(packages)], arguments)


def cuda_repo(**arguments: Any) -> OperationMeta:
    """
    Add NVIDIA's repository for this release, with its key checked by fingerprint.

    A working entry, such as the one from `cuda-keyring`, is kept. Duplicates and entries for other releases are
    commented out. Unless the driver is NVIDIA's, a pin keeps that repository's driver packages and `dkms` away. The
    distribution's non-free or restricted components are enabled on the host's own mirrors.

    .. code:: python

        cuda_repo()
    """
    return add("cuda_repo | Set up the repositories", [steps.repositories.ALWAYS], arguments)


def driver(**arguments: Any) -> OperationMeta:
    """
    Install the planned driver and the kernel's headers, remove the old driver in the same apt transaction, and freeze
    them.

    Once the next kernel has its module, it blacklists nouveau and nova, and rebuilds the initramfs of the running and
    the next kernel. A kernel that another gcc built gets its module from that gcc. A pre-signed module exists only for
    Ubuntu's newest kernel, so that kernel is installed with it. Each part of the old driver gives way to the same part
    of the new one, and a driver that would leave the 32-bit libraries with no successor is refused. A working driver
    that no package owns is left alone, unless `dlbox_replace_runfile` is on.

    Cards that are joined by an NVSwitch get Fabric Manager at the driver's version, and the two are frozen together. A
    board of B200s also needs NVIDIA's `nvlsm` and the module `ib_umad`, which dlbox names and does not provide.

    .. code:: python

        driver()
    """
    return add("driver | Switch the driver", [steps.driver.STEP, steps.reboot.AFTER_SWAP, _END_TRIAL], arguments)


def toolkit(**arguments: Any) -> OperationMeta:
    """
    Install each planned toolkit as `/usr/local/cuda-X.Y`, and point `/usr/local/cuda` at the chosen one.

    A distribution's `nvidia-cuda-toolkit` has no such folder, so it gets one made of links. If the default gcc is too
    new for an nvcc, an older one is linked into that toolkit's `nvvm/bin`, where only nvcc looks. A host is refused if
    a filesystem is mounted on a `/usr/local/cuda` that must become a link, or if packages would be unpacked over files
    that no package owns.

    .. code:: python

        toolkit()
    """
    return add("toolkit | Install the CUDA toolkit", [steps.toolkit.STEP], arguments)


def cudnn(**arguments: Any) -> OperationMeta:
    """
    Install cuDNN from NVIDIA's debs, its wheel or an archive, and link it into the toolkit's `include` and `lib64`.

    Links follow a package's update, where a copy would hide it. So stale links are removed, and a copy of the same
    major version is moved to the backups. A library of another major version stays loadable. Another toolkit whose
    cuDNN would be replaced first gets a copy of its own. NVIDIA's debs are pinned only when a card or `dlbox_cudnn`
    limits the version.

    .. code:: python

        cudnn()
    """
    return add("cudnn | Relocate cuDNN", [steps.cudnn.STEP], arguments)


def loader(**arguments: Any) -> OperationMeta:
    """
    Put `/usr/local/cuda/lib64` into the loader's cache, and set `PATH` and `CUDA_HOME` for login shells, zsh, tcsh and
    fish among them.

    Other toolkits come after the default one, so what loaded before still loads, and nobody needs `LD_LIBRARY_PATH`.
    Where two have a library of one name, such as `libcudnn.so.9`, a program gets the default toolkit's unless it puts
    the other's `lib64` on that path. Lines that list CUDA's stubs are commented out.

    .. code:: python

        loader()
    """
    return add("loader | Set up the loader", [steps.loader.STEP], arguments)


def nsight(version: str | None = None, **arguments: Any) -> OperationMeta:
    """
    Install Nsight Compute, with ncu in `/opt/dlbox/nsight/bin` and its Python API in `/opt/dlbox/nsight/python`.

    + version: The version to install. `dlbox_nsight` overrides it.

    .. code:: python

        nsight("2025.1")
    """
    return add("nsight | Set up Nsight Compute", [steps.nsight.step(version or True)], arguments)


def docker(**arguments: Any) -> OperationMeta:
    """
    Install Docker and the NVIDIA Container Toolkit, and give Docker the `nvidia` runtime.

    A Docker that is installed and fits is kept. Otherwise it takes the distribution's, or for another version Docker's
    own. One that is a snap, rootless or installed by hand is named and left alone. While containers run, Docker is
    neither restarted nor changed, and the run exits with 3. Nobody is added to the `docker` group, which is as good as
    root.

    `/etc/docker/daemon.json` also gets `native.cgroupdriver=cgroupfs`, because under systemd's cgroup driver every
    reload of systemd takes the cards from `--gpus` containers. That is left out if someone has chosen a cgroup driver
    or parent, or if Kubernetes is installed. So is any setting that the daemon gets from a flag. Links in `/dev/char`
    do the same for containers that were given `--device`.

    Whoever set up the containers, after a change of driver dlbox has `nvidia-ctk` write each CDI specification in
    `/etc/cdi` again. The old one stays beside it, with `.before-dlbox` after its name.

    .. code:: python

        docker()
    """
    return add("docker | Set up Docker", [steps.docker.STEP], arguments)


def docker_login(registry: str, user: str, token_variable: str, **arguments: Any) -> OperationMeta:
    """
    Log root's Docker in to a registry.

    + registry: The registry's name.
    + user: The user to log in as.
    + token_variable: The variable of the controller's environment that holds the token.

    .. code:: python

        docker_login("nvcr.io", "$oauthtoken", "NGC_TOKEN")
    """
    return add(f"docker_login | Log in to {registry}", [steps.docker.login(registry, user, token_variable)], arguments)


def bazel(**arguments: Any) -> OperationMeta:
    """
    Install the Bazel that the planned TensorFlow is built with, as `/usr/local/bin/bazel-VERSION`.

    The version is `dlbox_bazel`, else the source's `.bazelversion`, else the catalog's. The latest to be installed is
    also `bazel`, unless the host has its own. A download that fails its checksum leaves nothing behind.

    .. code:: python

        bazel()
    """
    return add("bazel | Install Bazel", [steps.bazel.STEP], arguments)


def frameworks(**arguments: Any) -> OperationMeta:
    """
    Install the frameworks that the settings ask for, each in a venv that every user can read, and `dlbox-venv`, uv and
    micromamba. The venvs are separate because their cuDNN wheels overwrite each other.

    A change of version builds a new venv, checks that it imports and computes, and then moves the link. Old venvs stay
    until a prune, so going back takes the old one again. The new venv gets the packages that people added to the old
    one. If one of those cannot be had, the old venv stays in use and the host fails, unless the old one is dead. With
    PyTorch or JAX the host also gets a C++ compiler and Python's headers, since both compile code as they run.

    Where no wheel fits, TensorFlow is built:

    | | Up to 2.17 | 2.18 and 2.19 | From 2.20 |
    |---|---|---|---|
    | CUDA and cuDNN | The host's | Bazel downloads the newest pair that fits the host's CUDA | The same |
    | nvcc works with | The newest gcc that it accepts | The host's Clang | A Clang that Bazel downloads |
    | Configuration | `configure.py` | The same | `release_gpu_linux`, `cuda_nvcc` and `cuda_wheel` |

    2.18 and 2.19 can be built only on Ubuntu 22.04 and 24.04 and Debian 12. Bazel first analyses the whole target and
    compiles two small ones, so a dead download or a toolchain that cannot work fails in minutes. If a file has moved,
    put a copy into `/var/lib/dlbox-build/archives` on the host. If a checksum has changed, check the file, and change
    the pin with `dlbox_tensorflow_patches`. Both of the compressions in which GitHub serves 2.21's LLVM are accepted.

    The build runs as `dlbox-build`, at the lowest priority, and is the first to go if memory runs out. It survives a
    lost connection, and the next run attaches to it or resumes from Bazel's cache. `sudo pkill -u dlbox-build` stops
    it. If the chosen host drops out before it starts to compile, another takes over.

    .. code:: python

        frameworks()
    """
    return add("frameworks | Install the frameworks", steps.FRAMEWORKS, arguments)


def reboot(**arguments: Any) -> OperationMeta:
    """
    With `dlbox_reboot` on, reboot an idle host whose driver needs that, and wait until it is back.

    .. code:: python

        reboot(_if=driver().did_change)
    """
    return add("reboot | Load the new driver", [steps.reboot.AFTER_SWAP, steps.reboot.STEP, _END_TRIAL], arguments)


def benchmark(*, soak: float = 0, programs: Sequence[str] = (), **arguments: Any) -> OperationMeta:
    """
    Measure every idle GPU, and fail the host if one falls short, as `dlbox bench` does.

    + soak: For how many minutes to hold the load.
    + programs: CUDA programs on the host, to run and to check for native code.

    .. code:: python

        benchmark(soak=10, programs=["/opt/simulator/bin/selftest"])
    """
    return add("benchmark | Verify on the GPUs", [steps.benchmark.required_to_pass(soak, programs)], arguments)


def undo(run: str | None = None, **arguments: Any) -> OperationMeta:
    """
    Reverse a run, as `dlbox undo` does.

    + run: Its name. Without one, it is `dlbox_undo_run`, or else the last run that the chosen hosts had.

    .. code:: python

        undo("20260105T060000Z-3f9a")
    """
    from dlbox.steps.undo import step  # no other playbook pays for importing it

    return add("undo | Reverse a run", [step(run)], arguments)


def unmanage(**arguments: Any) -> OperationMeta:
    """
    Remove dlbox's pins and leave the stack working, as `dlbox unmanage` does.

    .. code:: python

        unmanage()
    """
    from dlbox.steps.unmanage import STEP

    return add("unmanage | Leave the host to apt", [STEP], arguments)

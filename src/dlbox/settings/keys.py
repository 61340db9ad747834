"""
Settings are pyinfra's inventory data. Give them to every host in `group_data/all.py`, to a group in
`group_data/GROUP.py`, to a host or a group in the inventory, or for one run with `--data`. None is required, and what
you leave unset, dlbox chooses or leaves as it is. A misspelt key or a bad value refuses that host before anything
changes, and so does a setting at the top of the inventory file, where pyinfra would ignore it.

```python
training = (["train1", "train2"], {"dlbox_torch": True, "dlbox_cuda": "12.8"})
```

A version names every release that starts with it: `"12"` takes any 12.x, and keeps the one that is installed. Put
versions in quotes. As a number, 2.20 is 2.2, so dlbox refuses a number that has two readings. pyinfra's `--data` reads
numbers that way too, so there write `--data dlbox_tensorflow=v2.20`.

pyinfra's own data, such as `ssh_user` and `_sudo_password`, works as usual. Its `_env` reaches every command, so uv's
variables work too: `("ws1", {"_env": {"UV_PYTHON_INSTALL_MIRROR": "http://mirror.lab/python"}})`.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from dlbox.settings import read
from dlbox.settings.window import Window, as_window

Url = Annotated[str | None, read.as_url]
Text = Annotated[str | None, read.as_text]
Sha256 = Annotated[str | None, read.as_hex(64)]
Source = Annotated[Literal["distro", "nvidia"] | None, read.as_one_of("distro", "nvidia")]


@dataclass(frozen=True)
class Settings:
    """
    Each field names the function that reads it; that of a tuple reads one item. None leaves the choice to the plan.
    A version that is True takes any, and False leaves that part alone. The reference is made from the strings under the
    fields, and takes its headings from the comments.
    """

    # What most labs set
    torch: Annotated[str | bool, read.as_switch_or(read.as_version("2.14", {1: 13, 2: 19}))] = False
    """Whether to install PyTorch, or its version."""
    tensorflow: Annotated[str | bool, read.as_switch_or(read.as_version("2.20", {0: 12, 1: 15, 2: 29}), has_1=True)] = (
        True
    )
    """Whether to install TensorFlow, or its version."""
    jax: Annotated[str | bool, read.as_switch_or(read.as_version("0.10", {0: 19}))] = False
    """Whether to install JAX, or its version."""
    reboot: Annotated[bool, read.as_flag] = False
    """Whether to reboot an idle host when its driver or an update needs that. `--reboot` sets it for one run."""
    window: Annotated[Window | None, as_window] = None
    """
    When reboots and driver swaps may happen, in the host's own time: `"Sat 06:00-12:00"`, `"Mon-Fri 10pm-5am"`,
    `"weekends"`, `"02:00-04:00"` for every day, or several with `;` between them. Unset, or `"always"`, allows any
    time.
    """
    hold_limit: Annotated[int, read.as_length] = 14 * 86400
    """
    The longest hold that a user can place, in seconds or as `"14d"`. `0` turns holds off. To lower it shortens the
    holds that are there.
    """
    reboot_warning: Annotated[int, read.as_length] = 120
    """How long before a reboot or a swap those who are logged in are warned, in seconds or as `"2m"`."""
    cuda: Annotated[str | bool, read.as_switch_or(read.as_version("12.9"))] = True
    """
    The toolkit behind `/usr/local/cuda`: `"12"` or `"12.8"`. `False` gives the host only its driver, and Docker if you
    ask for that. It then gets no cuDNN, no framework and no benchmark.
    """
    manage: Annotated[bool, read.as_flag] = True
    """`False` has dlbox only watch the host, on any Linux, and never write to it."""
    driver: Annotated[str | bool, read.as_switch_or(read.as_driver)] = True
    """
    A branch (`580`) or a version (`"580.126.09"`). With `False`, dlbox fits the rest to the driver that is there,
    changes neither that nor its kernel, and removes its own freeze. A host whose driver cannot run its cards is then
    refused.
    """
    docker: Annotated[str | bool, read.as_switch_or(read.as_version("27.3.1", {20: 10}))] = False
    """Whether to install Docker with the NVIDIA Container Toolkit, or Docker's version."""
    packages: Annotated[tuple[str, ...], read.as_matching(read.PACKAGE, "the name of a package")] = ()
    """More Debian packages: `["tmux", "htop"]`."""
    base_packages: Annotated[bool, read.as_flag] = False
    """
    Whether to install build-essential, cmake, git, pkg-config, pip, and the system's NumPy, SciPy, pandas, matplotlib
    and scikit-learn.
    """

    # Versions and updates
    driver_updates: Annotated[bool, read.as_flag] = False
    """Whether to take the kernel and driver updates that are frozen. `dlbox update` turns it on."""
    upgrade: Annotated[bool, read.as_flag] = False
    """
    Whether to upgrade every package that is not frozen, on a busy host too. `dlbox update` turns it on. A pinned cuDNN
    stays, and so does Docker if dlbox manages it or containers run. An upgrade that would remove a package is refused.
    """
    cuda_extra: Annotated[tuple[str, ...], read.as_version("11.8")] = ()
    """More toolkits beside the default one: `["11.8"]`."""
    cudnn: Annotated[str | bool, read.as_switch_or(read.as_version("9.10", {9: 39}))] = True
    """`"9"`, `"9.10"`, or `False` to leave cuDNN alone."""
    python: Annotated[str | None, read.as_python] = None
    """The shared venvs' Python, such as `"3.12"`. Unset, it is the OS's own where that fits."""
    python_packages: Annotated[dict[str, tuple[str, ...]], read.as_pins] = field(default_factory=dict)
    """Exact versions for each framework's venv, as `dlbox freeze` writes them: `{"torch": ["numpy==2.1.3"]}`."""
    driver_module: Annotated[str | None, read.as_one_of("open", "proprietary")] = None
    """`open` or `proprietary`."""
    driver_source: Source = None
    """`distro` or `nvidia`."""
    cuda_source: Source = None
    """`distro` or `nvidia`."""
    cudnn_source: Annotated[str | None, read.as_one_of("nvidia", "wheel", "archive")] = None
    """`nvidia` for its debs, `wheel` or `archive`."""
    cudnn_archive: Text = None
    """A cuDNN archive on the controller, under the name that NVIDIA gave it."""
    replace_runfile: Annotated[bool, read.as_flag] = False
    """Whether to uninstall a runfile driver, and install packages in its place. That cannot be undone."""

    # The hardware and the rest of the box
    persistence: Annotated[bool | None, read.as_flag] = None
    """
    Whether to keep the driver awake between programs, so that each starts sooner. It is set at once, without disturbing
    a job, and again at
    each boot and whenever nvidia-persistenced restarts.
    """
    power_limit: Annotated[int | None, read.as_watts] = None
    """
    Watts for every card, which often cures a host that dies under load. It turns persistence mode on, since the driver
    would otherwise forget the limit. A limit outside any card's range is refused. Once you unset both, the cards keep
    their state until the next boot.
    """
    expect_gpus: Annotated[int | None, read.as_count] = None
    """How many NVIDIA GPUs the host should show."""
    min_bios: Annotated[str | None, read.as_bios] = None
    """The oldest BIOS to accept: `"F22"`, or a date, `"2024-05-01"`."""
    data_drive: Annotated[
        str | None,
        read.as_matching(r"/dev/disk/by-id/[\w:.+=@-]+", "a stable name under /dev/disk/by-id/"),
    ] = None
    """A disk, or a partition with a filesystem, under `/dev/disk/by-id/`."""
    data_mount: Annotated[
        str, read.as_matching(r"(/[\w+-][\w.+-]*)+", "an absolute path with no space or final slash")
    ] = "/data"
    """Where the data drive is mounted."""
    nsight: Annotated[str | bool, read.as_switch_or(read.as_version("2025.1.0"))] = False
    """Whether to install Nsight Compute, or its version."""
    profiling_for_users: Annotated[bool | None, read.as_flag] = None
    """Whether users other than root may read the GPU's counters, from the next boot on."""
    container_toolkit: Annotated[str | None, read.as_version("1.17.4", {1: 29})] = None
    """The NVIDIA Container Toolkit's version."""
    compute_capabilities: Annotated[dict[str, str], read.as_capabilities] = field(default_factory=dict)
    """For a card that dlbox does not know: `{"10de:3340": "12.0"}`."""

    # Proxies and mirrors
    proxy: Url = None
    """An HTTP proxy for NVIDIA's repository, wheels, Bazel and the build. apt's other sources keep their own route."""
    pip_index: Url = None
    """The URL of a Python package index. The hosts' users get it too, unless it has a password."""
    torch_mirror: Url = None
    """The URL of a folder that holds PyTorch's `cu126/` index and its siblings."""
    cuda_repo: Annotated[bool | None, read.as_flag] = None
    """`True` always adds NVIDIA's repository, and `False` never contacts it. Unset, it is added when it is needed."""
    cuda_mirror: Url = None
    """The URL of a folder that holds NVIDIA's `ubuntu2404/x86_64/` and its siblings."""
    cuda_key_fingerprint: Annotated[str | None, read.as_hex(40)] = None
    """For a mirror that signs with its own key, which it serves under NVIDIA's file name."""
    docker_mirror: Url = None
    """The URL of a folder that holds Docker's `linux/`."""
    container_toolkit_mirror: Url = None
    """The URL of a folder that holds the container toolkit's `gpgkey` and `stable/`."""
    container_key_fingerprint: Annotated[str | None, read.as_hex(40)] = None
    """For mirrors of those two that sign with their own key."""
    conda_channel: Url = None
    """The URL of a mirror of conda-forge, for users' environments and for projects."""
    micromamba_url: Url = None
    """The URL of the archive of micromamba 2.9.0."""
    installers: Annotated[bool, read.as_flag] = True
    """`False` gives users no uv and no micromamba, as on a host that can fetch neither."""
    cuda_samples_source: Text = None
    """The git URL of the CUDA samples."""

    # Building TensorFlow
    build_wait: Annotated[bool, read.as_flag] = True
    """`False` leaves a build running and exits with 3. A later run collects and installs the wheel."""
    tensorflow_from: Annotated[str | None, read.as_one_of("wheel", "source")] = None
    """
    `wheel` or `source`. On Blackwell, `wheel` is refused up to 2.20, whose kernels cannot be compiled for it. Later
    wheels start there, but XLA is reported to abort, which the benchmark would show.
    """
    tensorflow_wheel: Text = None
    """
    A wheel from elsewhere, in place of a build: a file on the controller, or a URL with its checksum after `#sha256=`.
    Keep the wheel's own file name, since that gives the version and the venv's Python.
    """
    tensorflow_source: Text = None
    """A git URL, the URL of a tar archive, or a tar archive on the controller."""
    tensorflow_ref: Annotated[str | None, read.as_matching(r"\w[\w./+-]*", "a tag, a branch or a whole commit id")] = (
        None
    )
    """A tag, a branch or a whole commit id. It implies a build, and a branch is built again whenever it moves."""
    tensorflow_sha256: Sha256 = None
    """The checksum of that archive or that wheel. A URL needs one."""
    tensorflow_patches: Annotated[tuple[str, ...], read.as_text] = ()
    """Files on the controller, for `patch -p1`. They imply a build."""
    build_jobs: Annotated[int, read.as_count] = 0
    """How many files compile at once. With 0, it is as many as can have 2.5 GB each."""
    build_disk_gb: Annotated[int, read.as_count] = 50
    """The free disk that a host needs to build."""
    wheel_store: Text = None
    """Where the controller keeps built wheels, if not in `~/.local/share/dlbox/wheels`."""
    download_via: Annotated[str | None, read.as_one_of("host", "controller")] = None
    """
    With `controller`, that fetches Bazel, the source and a given wheel once, into `~/.cache/dlbox/downloads`, and sends
    them over SSH. The build's own dependencies still need the internet, a proxy or a filled repository cache.
    """
    bazel: Annotated[str | None, read.as_bazel] = None
    """A whole version, in place of the one that the source asks for. If it is set, every host gets that Bazel."""
    bazel_flags: Annotated[tuple[str, ...], read.as_bazel_flag, read.BETWEEN_FLAGS] = ()
    """More flags for `bazel build`: `["--config=nogcp"]`."""
    bazel_mirror: Url = None
    """The URL of a folder that holds `VERSION/bazel-VERSION-linux-x86_64`."""
    bazel_file: Text = None
    """That file, on the controller."""
    bazel_sha256: Sha256 = None
    """Its checksum, if no `.sha256` file lies beside it."""
    bazel_remote_cache: Annotated[
        str | None, read.as_matching(r"(https?|grpcs?)://\S+", "an http, https, grpc or grpcs URL")
    ] = None
    """The URL for Bazel's `--remote_cache`."""
    bazel_repository_cache: Annotated[str | None, read.as_matching("/.+", "an absolute path")] = None
    """A folder on the host for Bazel's `--repository_cache`."""

    # Seldom needed
    read_timeout: Annotated[int, read.as_seconds] = 60
    """
    Seconds after which a read that hangs, or a host that has frozen, is given up. Reads that are known to be slow, such
    as apt's, get more. A change that is only slow goes on.
    """
    undo_run: Text = None
    """The run that `deploys/undo.py` reverses, if not the last that still stands."""
    sandbox_hardware: Text = None
    """
    For an `@sandbox` host, a name from `dlbox sandbox profiles`. Unset, it is the host's own name if that is a
    profile's, and otherwise `x99-4x1080`.
    """
    sandbox_os: Text = None
    """For an `@sandbox` host: `debian12`, `debian13`, which is the default, or `debian-sid`."""

    @property
    def cuda_version(self) -> str | None:
        return self.cuda if isinstance(self.cuda, str) else None

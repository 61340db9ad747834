"""The parts that only some hosts have: Docker, Nsight Compute, a build of TensorFlow, and dlbox's leftovers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from dlbox.unknown import Unknown


@dataclass(frozen=True)
class Docker:
    runs: bool = False
    # None while a daemon runs that does not say.
    containers: int | None = 0
    # Whether any engine has a container, Docker or not.
    has_shim: bool = False
    # What the running daemon has. It lags behind the configuration while a restart is put off.
    runtimes: tuple[str, ...] = ()
    cgroup_driver: str | None = None
    # Whether the daemon started before NVIDIA's hook was installed, and so does not know it.
    predates_hook: bool = False
    # Its flags that bear on daemon.json, such as "add-runtime", and the file that it reads if that is another.
    flags: frozenset[str] = frozenset()
    other_file: str | None = None
    # Whether one of those flags adds the runtime nvidia.
    has_nvidia_flag: bool = False
    # Whether it leaves cgroups to systemd unless it is told otherwise, and whether Kubernetes may count on that.
    defaults_to_systemd: bool = False
    has_kubernetes: bool = False


@dataclass(frozen=True)
class Nsight:
    # Each package's ncu and ncu_report.py.
    files: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Whether the loaded driver lets only root profile.
    restricted: bool = False


@dataclass(frozen=True)
class BuildState:
    running: bool = False
    # The name of the wheel that the latest build set out to make.
    started: str = ""
    # The key of the inputs that the unpacked source belongs to, and the Bazel that it asks for.
    source: str = ""
    bazel: str = ""
    # Finished wheels, by name.
    wheels: Mapping[str, str] = field(default_factory=dict)
    free_gb: float | None = None
    has_cache: bool = False
    last_line: str = ""
    # The first errors in the log of a build that has ended.
    errors: tuple[str, ...] = ()


class LeftoverKind(Enum):
    VENV = "venv"
    CUDNN = "cudnn"
    # Copies that an undo may need.
    SAVED = "saved"
    CACHE = "cache"
    BUILD = "build"


@dataclass(frozen=True)
class Leftover:
    kind: LeftoverKind
    path: str
    size: int | None


@dataclass(frozen=True)
class Leftovers:
    """What dlbox has left on a host that may no longer be needed."""

    folders: tuple[Leftover, ...] = ()
    # Whether the cache is a filesystem of its own, which other hosts may share.
    is_cache_mounted: bool = False
    is_building: bool = False
    # The folders of saved packages that have an earlier driver.
    with_driver: frozenset[str] = frozenset()
    # When dpkg last installed each toolkit, by its version, in seconds since 1970.
    toolkit_times: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Image:
    """The digest of what a Docker image was built from, which is "" if there is no such image."""

    inputs: str = ""
    is_docker_stopped: bool = False


@dataclass(frozen=True)
class DeadEnvironments:
    """The venvs whose Python is gone, each as its owner and its folder, and the homes that could not be searched."""

    found: tuple[tuple[str, str], ...] = ()
    unseen_homes: tuple[Unknown, ...] = ()
    # The venvs that still work, each with the interpreter that it runs on.
    living: Mapping[tuple[str, str], str] = field(default_factory=dict)

"""Every `dlbox_*` inventory key, typed and validated once. docs/settings.md describes them."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from dlbox.settings import read
from dlbox.settings.window import Window, as_window
from dlbox.text import without_passwords

PREFIX = "dlbox_"
# What goes with CUDA on a host that gets only its driver, whatever its groups ask for.
_ABOVE_THE_DRIVER: dict[str, Any] = {"cuda_extra": (), "bazel": None} | dict.fromkeys(
    ("cudnn", "tensorflow", "torch", "jax", "nsight"), False
)


class SettingsError(ValueError):
    """A setting cannot be used. The message names the key and the way out."""


Url = Annotated[str | None, read.as_url]
Text = Annotated[str | None, read.as_text]
Sha256 = Annotated[str | None, read.as_hex(64)]
Source = Annotated[Literal["distro", "nvidia"] | None, read.as_one_of("distro", "nvidia")]


@dataclass(frozen=True)
class Settings:
    """
    Each field names the function that reads it; that of a tuple reads one item. None leaves the choice to the plan.
    A version that is True takes any, and False leaves that part alone.
    """

    manage: Annotated[bool, read.as_flag] = True
    driver: Annotated[str | bool, read.as_switch_or(read.as_driver)] = True
    driver_updates: Annotated[bool, read.as_flag] = False
    driver_module: Annotated[str | None, read.as_one_of("open", "proprietary")] = None
    driver_source: Source = None
    cuda: Annotated[str | bool, read.as_switch_or(read.as_version("12.9"))] = True
    cuda_source: Source = None
    cuda_extra: Annotated[tuple[str, ...], read.as_version("11.8")] = ()
    cuda_repo: Annotated[bool | None, read.as_flag] = None
    cuda_mirror: Url = None
    cuda_key_fingerprint: Annotated[str | None, read.as_hex(40)] = None
    cudnn: Annotated[str | bool, read.as_switch_or(read.as_version("9.10", {9: 39}))] = True
    cudnn_source: Annotated[str | None, read.as_one_of("nvidia", "wheel", "archive")] = None
    cudnn_archive: Text = None
    tensorflow: Annotated[str | bool, read.as_switch_or(read.as_version("2.20", {0: 12, 1: 15, 2: 29}), has_1=True)] = (
        True
    )
    tensorflow_from: Annotated[str | None, read.as_one_of("wheel", "source")] = None
    tensorflow_source: Text = None
    tensorflow_ref: Annotated[str | None, read.as_matching(r"\w[\w./+-]*", "a tag, a branch or a whole commit id")] = (
        None
    )
    tensorflow_wheel: Text = None
    tensorflow_sha256: Sha256 = None
    tensorflow_patches: Annotated[tuple[str, ...], read.as_text] = ()
    build_jobs: Annotated[int, read.as_count] = 0
    build_disk_gb: Annotated[int, read.as_count] = 50
    build_wait: Annotated[bool, read.as_flag] = True
    wheel_store: Text = None
    bazel: Annotated[str | None, read.as_bazel] = None
    bazel_mirror: Url = None
    bazel_file: Text = None
    bazel_sha256: Sha256 = None
    bazel_flags: Annotated[tuple[str, ...], read.as_matching(r"--.+", "a flag, such as --config=nogcp")] = ()
    bazel_remote_cache: Annotated[
        str | None, read.as_matching(r"(https?|grpcs?)://\S+", "an http, https, grpc or grpcs URL")
    ] = None
    bazel_repository_cache: Annotated[str | None, read.as_matching("/.+", "an absolute path")] = None
    download_via: Annotated[str | None, read.as_one_of("host", "controller")] = None
    torch: Annotated[str | bool, read.as_switch_or(read.as_version("2.14", {1: 13, 2: 19}))] = False
    jax: Annotated[str | bool, read.as_switch_or(read.as_version("0.10", {0: 19}))] = False
    python: Annotated[str | None, read.as_python] = None
    python_packages: Annotated[dict[str, tuple[str, ...]], read.as_pins] = field(default_factory=dict)
    pip_index: Url = None
    torch_mirror: Url = None
    proxy: Url = None
    compute_capabilities: Annotated[dict[str, str], read.as_capabilities] = field(default_factory=dict)
    base_packages: Annotated[bool, read.as_flag] = False
    packages: Annotated[tuple[str, ...], read.as_matching(read.PACKAGE, "the name of a package")] = ()
    upgrade: Annotated[bool, read.as_flag] = False
    data_drive: Annotated[
        str | None,
        read.as_matching(r"/dev/disk/by-id/[\w:.+=@-]+", "a stable name under /dev/disk/by-id/"),
    ] = None
    data_mount: Annotated[
        str, read.as_matching(r"(/[\w+-][\w.+-]*)+", "an absolute path with no space or final slash")
    ] = "/data"
    docker: Annotated[str | bool, read.as_switch_or(read.as_version("27.3.1", {20: 10}))] = False
    container_toolkit: Annotated[str | None, read.as_version("1.17.4", {1: 29})] = None
    docker_mirror: Url = None
    container_toolkit_mirror: Url = None
    container_key_fingerprint: Annotated[str | None, read.as_hex(40)] = None
    nsight: Annotated[str | bool, read.as_switch_or(read.as_version("2025.1.0"))] = False
    profiling_for_users: Annotated[bool | None, read.as_flag] = None
    cuda_samples_source: Text = None
    conda_channel: Url = None
    micromamba_url: Url = None
    installers: Annotated[bool, read.as_flag] = True
    persistence: Annotated[bool | None, read.as_flag] = None
    power_limit: Annotated[int | None, read.as_watts] = None
    read_timeout: Annotated[int, read.as_seconds] = 60
    reboot: Annotated[bool, read.as_flag] = False
    window: Annotated[Window | None, as_window] = None
    hold_limit: Annotated[int, read.as_length] = 14 * 86400
    reboot_warning: Annotated[int, read.as_length] = 120
    undo_run: Text = None
    replace_runfile: Annotated[bool, read.as_flag] = False
    expect_gpus: Annotated[int | None, read.as_count] = None
    min_bios: Annotated[str | None, read.as_bios] = None
    sandbox_hardware: Text = None
    sandbox_os: Text = None

    @property
    def cuda_version(self) -> str | None:
        return self.cuda if isinstance(self.cuda, str) else None


def load(data: Mapping[str, Any]) -> Settings:
    """Pick the `dlbox_*` keys out of a host's data. A key set to None counts as unset."""
    values, problems = {}, []
    for key, given in data.items():
        spelling = str(key).strip().lower().replace("-", "_")
        name = spelling.removeprefix(PREFIX)
        if spelling.startswith(PREFIX) and given is not None:
            try:
                values[name] = value(name, given)
            except SettingsError as error:
                problems.append(str(error))
    if problems:
        raise SettingsError(" ".join(problems))
    return Settings(**(values | _ABOVE_THE_DRIVER if values.get("cuda") is False else values))


def is_managed(data: Mapping[str, Any]) -> bool:
    """Whether a host with this data may be changed. It raises SettingsError if dlbox_manage cannot be understood."""
    return load({key: one for key, one in data.items() if re.fullmatch(r"(?i)\s*dlbox[-_]manage\s*", str(key))}).manage


def value(name: str, given: Any) -> Any:
    """One setting, or a function's argument that stands for it."""
    if name not in Settings.__annotations__:
        near = difflib.get_close_matches(name, Settings.__annotations__, n=1, cutoff=0.4)
        raise SettingsError(f"{PREFIX}{name} is not a setting." + (f" Did you mean {PREFIX}{near[0]}?" if near else ""))
    if getattr(Settings, name, None) != ():
        return _read(name, given)
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, list | tuple) else [given]
    return tuple(_read(name, "None" if item is None else item) for item in items)


def _read(name: str, given: Any) -> Any:
    try:
        return None if given is None else Settings.__annotations__[name].__metadata__[0](given)
    except ValueError as error:
        cause, shown = str(error), without_passwords(repr(given))
        raise SettingsError(f"{PREFIX}{name} is {shown}, but {cause}{'' if cause.endswith('?') else '.'}") from None

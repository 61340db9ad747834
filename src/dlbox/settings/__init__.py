"""Every `dlbox_*` inventory key, typed and validated once. docs/settings.md describes them."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dlbox.settings import read
from dlbox.text import without_passwords

PREFIX = "dlbox_"


class SettingsError(ValueError):
    """A setting cannot be used. The message names the key and the way out."""


Url = Annotated[str | None, BeforeValidator(read.as_url)]
Text = Annotated[str | None, BeforeValidator(read.as_text)]
Sha256 = Annotated[str | None, BeforeValidator(read.as_hex(64))]
Source = Annotated[Literal["distro", "nvidia"] | None, BeforeValidator(read.as_one_of("distro", "nvidia"))]


class Settings(BaseModel):
    """None leaves the choice to the plan. A version that is True takes any; False leaves that part alone."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    driver: Annotated[str | bool, BeforeValidator(read.as_switch_or(read.as_driver))] = True
    driver_updates: Annotated[bool, BeforeValidator(read.as_flag)] = False
    driver_module: Annotated[str | None, BeforeValidator(read.as_one_of("open", "proprietary"))] = None
    driver_source: Source = None
    cuda: Annotated[str | None, BeforeValidator(read.as_version("12.9"))] = None
    cuda_source: Source = None
    cuda_extra: tuple[Annotated[str, BeforeValidator(read.as_version("11.8"))], ...] = ()
    cuda_repo: Annotated[bool | None, BeforeValidator(read.as_flag)] = None
    cuda_mirror: Url = None
    cuda_key_fingerprint: Annotated[str | None, BeforeValidator(read.as_hex(40))] = None
    cudnn: Annotated[str | bool, BeforeValidator(read.as_switch_or(read.as_version("9.10", {9: 39})))] = True
    cudnn_source: Annotated[str | None, BeforeValidator(read.as_one_of("nvidia", "wheel", "archive"))] = None
    cudnn_archive: Text = None
    tensorflow: Annotated[
        str | bool, BeforeValidator(read.as_switch_or(read.as_version("2.20", {0: 12, 1: 15, 2: 29})))
    ] = True
    tensorflow_from: Annotated[str | None, BeforeValidator(read.as_one_of("wheel", "source"))] = None
    tensorflow_source: Text = None
    tensorflow_ref: Annotated[
        str | None, BeforeValidator(read.as_matching(r"\w[\w./+-]*", "a tag or a whole commit id"))
    ] = None
    tensorflow_sha256: Sha256 = None
    tensorflow_patches: tuple[Annotated[str, BeforeValidator(read.as_text)], ...] = ()
    build_jobs: Annotated[int, BeforeValidator(read.as_count)] = 0
    build_disk_gb: Annotated[int, BeforeValidator(read.as_count)] = 50
    wheel_store: Text = None
    bazel: Annotated[str | None, BeforeValidator(read.as_bazel)] = None
    bazel_mirror: Url = None
    bazel_file: Text = None
    bazel_sha256: Sha256 = None
    bazel_flags: tuple[
        Annotated[str, BeforeValidator(read.as_matching(r"--.+", "a flag, such as --config=nogcp"))], ...
    ] = ()
    bazel_remote_cache: Annotated[
        str | None, BeforeValidator(read.as_matching(r"(https?|grpcs?)://\S+", "an http, https, grpc or grpcs URL"))
    ] = None
    bazel_repository_cache: Annotated[str | None, BeforeValidator(read.as_matching("/.+", "an absolute path"))] = None
    download_via: Annotated[str | None, BeforeValidator(read.as_one_of("host", "controller"))] = None
    torch: Annotated[str | bool, BeforeValidator(read.as_switch_or(read.as_version("2.14", {1: 13, 2: 19})))] = False
    python: Annotated[str | None, BeforeValidator(read.as_python)] = None
    pip_index: Url = None
    torch_mirror: Url = None
    proxy: Url = None
    compute_capabilities: Annotated[dict[str, str], BeforeValidator(read.as_capabilities)] = {}
    base_packages: Annotated[bool, BeforeValidator(read.as_flag)] = False
    packages: tuple[Annotated[str, BeforeValidator(read.as_matching(read.PACKAGE, "the name of a package"))], ...] = ()
    upgrade: Annotated[bool, BeforeValidator(read.as_flag)] = False
    data_drive: Annotated[
        str | None,
        BeforeValidator(read.as_matching(r"/dev/disk/by-id/[\w:.+=@-]+", "a stable name under /dev/disk/by-id/")),
    ] = None
    data_mount: Annotated[
        str, BeforeValidator(read.as_matching(r"(/[\w+-][\w.+-]*)+", "an absolute path with no space or final slash"))
    ] = "/data"
    docker: Annotated[str | bool, BeforeValidator(read.as_switch_or(read.as_version("27.3.1", {20: 10})))] = False
    container_toolkit: Annotated[str | None, BeforeValidator(read.as_version("1.17.4", {1: 29}))] = None
    docker_mirror: Url = None
    container_toolkit_mirror: Url = None
    container_key_fingerprint: Annotated[str | None, BeforeValidator(read.as_hex(40))] = None
    nsight: Annotated[str | bool, BeforeValidator(read.as_switch_or(read.as_version("2025.1.0")))] = False
    profiling_for_users: Annotated[bool | None, BeforeValidator(read.as_flag)] = None
    cuda_samples_source: Text = None
    conda_channel: Url = None
    micromamba_url: Url = None
    read_timeout: Annotated[int, BeforeValidator(read.as_count), Field(gt=0)] = 60
    reboot: Annotated[bool, BeforeValidator(read.as_flag)] = False
    replace_runfile: Annotated[bool, BeforeValidator(read.as_flag)] = False
    expect_gpus: Annotated[int | None, BeforeValidator(read.as_count)] = None
    min_bios: Annotated[str | None, BeforeValidator(read.as_bios)] = None
    sandbox_hardware: Text = None
    sandbox_os: Text = None


def load(data: Mapping[str, Any]) -> Settings:
    """Pick the `dlbox_*` keys out of a host's data. A key set to None counts as unset."""
    given = {
        str(key).lower().removeprefix(PREFIX): value
        for key, value in data.items()
        if str(key).lower().startswith(PREFIX) and value is not None
    }
    for name, value in given.items():
        is_list = name in Settings.model_fields and Settings.model_fields[name].default == ()
        if is_list and not isinstance(value, list | tuple):
            given[name] = value.split(",") if isinstance(value, str) else [value]
    try:
        return Settings(**given)
    except ValidationError as error:
        raise SettingsError(" ".join(_explain(problem) for problem in error.errors())) from None


def _explain(problem: Any) -> str:
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name, Settings.model_fields, n=1, cutoff=0.4)
        return f"{PREFIX}{name} is not a setting." + (f" Did you mean {PREFIX}{near[0]}?" if near else "")
    cause = problem["msg"].removeprefix("Value error, ")
    shown = without_passwords(repr(problem["input"]))
    return f"{PREFIX}{name} is {shown}, but {cause}{'' if cause.endswith('?') else '.'}"

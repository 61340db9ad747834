"""Every `dlbox_*` inventory key, typed and validated once. docs/settings.md describes them."""

import difflib
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dlbox.text import without_passwords

PREFIX = "dlbox_"
BAZEL_VERSION = r"[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}(rc[0-9]{1,2})?"
_WORDS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


class SettingsError(ValueError):
    """A setting cannot be used. The message names the key and the way out."""


def _flag(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = str(value).strip().lower()
    if word in _WORDS or word in ("0", "1"):
        return _WORDS.get(word, word == "1")
    raise ValueError("it must be True or False")


def _version(example: str, last_minor: Mapping[int, int] | None = None) -> Callable[[Any], str | None]:
    """Read a version as people type it. `last_minor` tells which floats might have lost a final zero."""

    def read(value: Any) -> str | None:
        if value is None:
            return None
        text = re.sub(r"[-_]", ".", str(value).strip().lower().removeprefix("v"))
        if not re.fullmatch(r"\d{1,6}(\.\d{1,6}){0,3}", text, re.ASCII):
            raise ValueError(f'it must be a version, such as "{example}"')
        if isinstance(value, float):
            major, minor = map(int, text.split("."))
            if 0 < minor * 10 <= (last_minor or {}).get(major, 0):
                raise ValueError(
                    f"as a number it could be {text} or {text}0. "
                    f"Put it in quotes, or after --data write v{text} or v{text}0"
                )
        return text

    return read


def _switch_or(read: Callable[[Any], str | None]) -> Callable[[Any], str | bool | None]:
    def either(value: Any) -> str | bool | None:
        return _WORDS.get(str(value).strip().lower()) if str(value).strip().lower() in _WORDS else read(value)

    return either


def _driver(value: Any) -> str | None:
    if isinstance(value, float):
        raise ValueError("as a number it may have lost a final zero. Give a branch (580) or a quoted version")
    return _version("580")(value)


def _python(value: Any) -> str | None:
    text = "3.10" if value == 3.1 else _version("3.12")(value)
    if text is not None and not re.fullmatch(r"3\.\d+", text):
        raise ValueError('it must be a Python version such as "3.12"')
    return text


def _one_of(*choices: str) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        word = str(value).strip().lower()
        if value is None or word == "auto":
            return None
        if word not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}.{suggest(word, choices)}".rstrip("."))
        return word

    return read


def _url(value: Any) -> str | None:
    if value is None:
        return None
    text = str(value).strip()
    if not re.fullmatch(r"(https?://|file:/)[\w.~:/@%+=,\[\]-]+", text, re.ASCII):
        raise ValueError("it must be an http, https or file URL, with special characters percent-encoded")
    return text.rstrip("/")


def _hex(length: int) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        text = re.sub(r"\s", "", str(value)).lower()
        if value is not None and not re.fullmatch(f"[0-9a-f]{{{length}}}", text):
            raise ValueError(f"it must be {length} hexadecimal digits")
        return None if value is None else text

    return read


def _text(value: Any) -> str | None:
    if value is not None and not hasattr(value, "__fspath__") and not isinstance(value, str):
        raise ValueError("it must be text")
    if value is not None and not str(value).strip().isprintable():
        raise ValueError("it must be one line, with no control characters")
    return None if value is None else str(value).strip()


def _matching(pattern: str, example: str) -> Callable[[Any], str | None]:
    def read(value: Any) -> str | None:
        text = _text(value)
        if text is not None and not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"it must be {example}")
        return text

    return read


def _bazel(value: Any) -> str | None:
    return _matching(BAZEL_VERSION, 'a whole version, such as "7.4.1"')(str(value).strip().lower().removeprefix("v"))


def _bios(value: Any) -> str | None:
    if isinstance(value, float):
        raise ValueError("as a number it may have lost a final zero. Put it in quotes")
    return _matching(r".*\d.*", 'a version such as "F22", or a date such as "2024-05-01"')(str(value))


def _count(value: Any) -> int:
    if not re.fullmatch(r"\d{1,5}", str(value).strip(), re.ASCII):
        raise ValueError("it must be a whole number")
    return int(value)


def is_archive(source: str | None) -> bool:
    return bool(re.search(r"\.(tar(\.(gz|xz|bz2|zst))?|tgz)$", source or ""))


def _capabilities(value: Any) -> dict[str, str]:
    example = 'it must map PCI ids to compute capabilities, such as {"10de:3340": "12.0"}'
    if not isinstance(value, Mapping):
        raise ValueError(example)
    pairs = {str(card).strip().lower(): str(cc).strip() for card, cc in value.items()}
    if not all(re.fullmatch(r"10de:[0-9a-f]{4} \d{1,2}\.\d", f"{card} {cc}") for card, cc in pairs.items()):
        raise ValueError(example)
    return pairs


def suggest(word: str, choices: Any) -> str:
    near = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {near[0]}?" if near else ""


Url = Annotated[str | None, BeforeValidator(_url)]
Text = Annotated[str | None, BeforeValidator(_text)]
Sha256 = Annotated[str | None, BeforeValidator(_hex(64))]
Source = Annotated[Literal["distro", "nvidia"] | None, BeforeValidator(_one_of("distro", "nvidia"))]


class Settings(BaseModel):
    """None leaves the choice to the plan. A version that is True takes any; False leaves that part alone."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    driver: Annotated[str | None, BeforeValidator(_driver)] = None
    driver_module: Annotated[str | None, BeforeValidator(_one_of("open", "proprietary"))] = None
    driver_source: Source = None
    cuda: Annotated[str | None, BeforeValidator(_version("12.9"))] = None
    cuda_source: Source = None
    cuda_extra: tuple[Annotated[str, BeforeValidator(_version("11.8"))], ...] = ()
    cuda_repo: Annotated[bool | None, BeforeValidator(_flag)] = None
    cuda_mirror: Url = None
    cuda_key_fingerprint: Annotated[str | None, BeforeValidator(_hex(40))] = None
    cudnn: Annotated[str | bool, BeforeValidator(_switch_or(_version("9.10", {9: 39})))] = True
    cudnn_source: Annotated[str | None, BeforeValidator(_one_of("nvidia", "wheel", "archive"))] = None
    cudnn_archive: Text = None
    tensorflow: Annotated[str | bool, BeforeValidator(_switch_or(_version("2.20", {0: 12, 1: 15, 2: 29})))] = True
    tensorflow_from: Annotated[str | None, BeforeValidator(_one_of("wheel", "source"))] = None
    tensorflow_source: Text = None
    tensorflow_ref: Annotated[str | None, BeforeValidator(_matching(r"\w[\w./+-]*", "a tag or a whole commit id"))] = (
        None
    )
    tensorflow_sha256: Sha256 = None
    tensorflow_patches: tuple[Annotated[str, BeforeValidator(_text)], ...] = ()
    build_jobs: Annotated[int, BeforeValidator(_count)] = 0
    build_disk_gb: Annotated[int, BeforeValidator(_count)] = 50
    wheel_store: Text = None
    bazel: Annotated[str | None, BeforeValidator(_bazel)] = None
    bazel_mirror: Url = None
    bazel_file: Text = None
    bazel_sha256: Sha256 = None
    bazel_flags: tuple[Annotated[str, BeforeValidator(_matching(r"--.+", "a flag, such as --config=nogcp"))], ...] = ()
    bazel_remote_cache: Annotated[
        str | None, BeforeValidator(_matching(r"(https?|grpcs?)://\S+", "an http, https, grpc or grpcs URL"))
    ] = None
    bazel_repository_cache: Annotated[str | None, BeforeValidator(_matching("/.+", "an absolute path"))] = None
    download_via: Annotated[str | None, BeforeValidator(_one_of("host", "controller"))] = None
    torch: Annotated[str | bool, BeforeValidator(_switch_or(_version("2.14", {1: 13, 2: 19})))] = False
    python: Annotated[str | None, BeforeValidator(_python)] = None
    pip_index: Url = None
    torch_mirror: Url = None
    proxy: Url = None
    compute_capabilities: Annotated[dict[str, str], BeforeValidator(_capabilities)] = {}
    read_timeout: Annotated[int, BeforeValidator(_count), Field(gt=0)] = 60
    reboot: Annotated[bool, BeforeValidator(_flag)] = False
    replace_runfile: Annotated[bool, BeforeValidator(_flag)] = False
    expect_gpus: Annotated[int | None, BeforeValidator(_count)] = None
    min_bios: Annotated[str | None, BeforeValidator(_bios)] = None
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

"""Vendor facts, loaded from the TOML tables beside this file. Lookups give None for what they do not know."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from dlbox import versions

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())


@dataclass(frozen=True)
class Capability:
    cc: str
    architecture: str
    first_driver: int
    first_cuda: str
    modules: Sequence[str]
    ids: Sequence[str]
    last_driver: int | None = None
    last_cuda: str | None = None


@dataclass(frozen=True)
class CudaRelease:
    version: str
    driver: int
    gcc: int
    last_glibc: str | None = None

    @property
    def oldest_driver(self) -> int:
        """The oldest branch that runs this toolkit's native code. From CUDA 11, it is one for a whole major version."""
        return int(table("cuda")["driver_floors"].get(str(versions.major(self.version)), self.driver))


@dataclass(frozen=True)
class CudnnRange:
    first: str
    last: str
    first_cc: str
    last_cc: str
    first_cuda: str
    last_cuda: str


@dataclass(frozen=True)
class OsRelease:
    name: str
    codename: str
    python: str
    glibc: str
    gcc: int
    compilers: Sequence[int]
    distro_drivers: Sequence[int]
    nvidia_drivers: Sequence[int]
    nvidia_toolkits: Sequence[str]
    distro_toolkit: str | None = None
    # The file and the fingerprint of the key of NVIDIA's repository. dlbox deploys only to a release that has one.
    key: str | None = None
    fingerprint: str | None = None
    # For a release that the catalog lacks: the one before it, from which it takes whatever the host does not show.
    like: str | None = None

    @property
    def deployable(self) -> bool:
        return self.key is not None

    @property
    def family(self) -> str:
        return self.name.rstrip("0123456789.")

    @property
    def version(self) -> str:
        return self.name.removeprefix(self.family)


@dataclass(frozen=True)
class TensorflowRelease:
    """A row of frameworks.toml, whose opening comment explains the fields."""

    version: str
    python: Sequence[str]
    bazel: str
    cuda: str
    cudnn: str
    sass: Sequence[int]
    last_cudnn: str | None = None
    bundled: bool = False
    last_wheel_python: str | None = None
    distribution: str = "tensorflow"
    every_kernel: Sequence[int] = ()
    ptx: Sequence[str] = ()
    # Whether the wheel's RUNPATH leaves out the cuSOLVER that it installs.
    misses_cusolver: bool = False
    built_whole: bool = False


@dataclass(frozen=True)
class JaxRelease:
    version: str
    python: Sequence[str]
    cudnn: Mapping[str, str]


@dataclass(frozen=True)
class TorchRelease:
    version: str
    python: Sequence[str]
    builds: Mapping[str, Sequence[int]]


@cache
def capabilities() -> list[Capability]:
    return [Capability(**row) for row in table("cards")["capabilities"]]


def capability(cc: str | None) -> Capability | None:
    return next((row for row in capabilities() if row.cc == cc), None)


def capability_of(pci_id: str | None) -> Capability | None:
    vendor, _, device = (pci_id or "").partition(":")
    if vendor != "10de":
        return None
    return next((row for row in capabilities() for span in row.ids if span[:4] <= device <= span[5:]), None)


def is_chip_to_chip(pci_id: str | None) -> bool:
    return pci_id in table("cards")["chip_to_chip"]


def shares_memory(pci_id: str | None) -> bool:
    return pci_id in table("cards")["shared_memory"]


def models() -> dict[str, str]:
    return {f"10de:{device}": name for device, name in table("cards")["models"].items()}


@cache
def cuda_releases() -> list[CudaRelease]:
    return [CudaRelease(**row) for row in table("cuda")["toolkits"]]


def cuda_release(version: str) -> CudaRelease | None:
    return next((row for row in cuda_releases() if row.version == versions.series(version)), None)


@cache
def cudnn_ranges() -> list[CudnnRange]:
    return [CudnnRange(**row) for row in table("cuda")["cudnn"]]


@cache
def cudnn_range(version: str) -> CudnnRange | None:
    return next((row for row in cudnn_ranges() if versions.between(version, row.first, row.last)), None)


def cudnn_wheels(cuda_major: int) -> list[str]:
    return list(table("cuda")["cudnn_wheels"].get(str(cuda_major), ()))


@cache
def os_releases() -> list[OsRelease]:
    return [OsRelease(**row) for row in table("systems")["releases"]]


def os_release(name: str) -> OsRelease | None:
    """
    The release of that name. One that the catalog lacks is taken to be like the one before it, if dlbox deploys to
    that.
    """
    if known := next((row for row in os_releases() if row.name == name), None):
        return known
    found = re.fullmatch(r"(ubuntu)(\d\d\.(?:04|10))|(debian)(\d\d)", name)
    family, version = filter(None, found.groups()) if found else ("", "")
    earlier = [row for row in os_releases() if row.family == family and versions.between(row.version, None, version)]
    if not earlier or not earlier[-1].deployable:
        return None
    return replace(earlier[-1], name=name, codename="", like=earlier[-1].name)


def release_after(name: str) -> OsRelease | None:
    """The known release to which the OS of that name is upgraded next, if there is one."""
    found = re.fullmatch(r"([a-z]+)([\d.]+)", name)
    family, version = found.groups() if found else ("", "0")
    later = (row for row in os_releases() if row.family == family and versions.key(row.version) > versions.key(version))
    return next(later, None)


@cache
def tensorflow_releases() -> list[TensorflowRelease]:
    """Newest first."""
    return [TensorflowRelease(**row) for row in table("frameworks")["tensorflow"]]


@cache
def torch_releases(*, on_arm: bool = False) -> list[TorchRelease]:
    """Newest first."""
    rows, arm = [TorchRelease(**row) for row in table("frameworks")["torch"]], table("frameworks")["torch_on_arm"]
    if not on_arm:
        return rows
    with_cuda = (row for row in rows if versions.between(row.version, arm["first"], None))
    return [replace(row, builds={next(iter(row.builds)): arm["sass"]}) for row in with_cuda]


@cache
def jax_releases() -> list[JaxRelease]:
    """Newest first."""
    return [JaxRelease(**row) for row in table("frameworks")["jax"]]


FRAMEWORKS = {"tensorflow": "TensorFlow", "torch": "PyTorch", "jax": "JAX"}

# The packages whose files a running job may still open.
CUDA_LIBRARIES = (
    "(lib)?cudnn|libnccl|cuda-(cudart|cupti|nvcc|nvrtc|nvtx|nvvm)"
    "|lib(cublas|cudart|cufft|cufile|cupti|curand|cusolver|cusparse|npp|nvfatbin|nvjitlink|nvjpeg|nvrtc|nvvm)"
)


@cache
def is_driver_package(name: str) -> bool:
    drivers = table("drivers")
    return bool(re.match(drivers["members"], name) and not re.match(drivers["not_members"], name))


@cache
def is_companion(name: str) -> bool:
    return bool(re.match(table("drivers")["companions"], name))


@cache
def moves_with_driver(name: str, version: str) -> bool:
    """Whether a package belongs to one version of the driver. nvidia-prime and libxnvctrl0, for example, do not."""
    versioned = name.startswith("linux-") or versions.major(version) in range(300, 1000)
    return is_driver_package(name) and versioned and not is_companion(name)


def driver_recipes(os_id: str) -> list[dict[str, Any]]:
    return [recipe for recipe in table("drivers")["recipes"] if recipe["os"] == os_id]


def refused_os(text: str | None) -> str | None:
    """The name of a derivative that dlbox refuses, given its id or its name."""
    found = re.match(r"[a-z]+", (text or "").strip().lower())
    name: str | None = table("systems")["refused"].get(found[0].removesuffix("os")) if found else None
    return name


def find_card(text: str) -> str | None:
    """The PCI id of a card given by id, by name in any case, spacing and order, or as lspci prints it."""
    if found := re.search(r"(?<![0-9a-z])(?:0x)?10de[:\s]\s*(?:0x)?([0-9a-f]{4})\b", text.lower()):
        return f"10de:{found[1]}"
    wanted = _card_words(bracketed[1] if (bracketed := re.search(r"\[(.*?)\]", text)) else text)
    for optional in (set(), {"gtx", "rtx"}):  # "4090" and "Titan X" name a card too
        for pci_id, name in models().items():
            # "Quadro RTX 6000/8000" is two names.
            names = (re.sub(r"/\d+", "", name), re.sub(r"\d+/", "", name))
            if wanted and any([word for word in _card_words(one) if word not in optional] == wanted for one in names):
                return pci_id
    return None


def _card_words(name: str) -> list[str]:
    noise = r"nvidia|corporation|geforce|tesla|generation|blackwell|workstation edition"
    noise += r"|\b(\d+ ?gb|pcie|sxm\d?|hbm\w*|nvl)\b"
    plain = re.sub(noise, "", name.lower().replace("_", " "))
    return sorted(re.findall(r"\d+|rtx|gtx|titan|super|pro|quadro|[a-z]+", plain))


def find_os(text: str) -> OsRelease | None:
    """A release given as "Ubuntu 24.04.1 LTS", "ubuntu2404", "noble" or "Linux Mint 22.1"."""
    if mint := re.search(r"mint\W*(\d\d)", text.lower()):
        text = table("systems")["mint"].get(mint[1], text)
    wanted = re.sub(r"[^a-z0-9]|lts|gnu/linux", "", re.sub(r"(\d\d\.\d\d|(?<=n )\d\d)\.\d+", r"\1", text.lower()))
    for row in os_releases():
        name = row.name.replace(".", "")
        if wanted in (name, row.codename, row.family + row.codename, name + row.codename):
            return row
    return os_release(re.sub(r"^ubuntu(\d\d)(\d\d)$", r"ubuntu\1.\2", wanted))

"""What a plan returns: one stack with its reasons, or a conflict."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dlbox import catalog, paths, versions
from dlbox.plan.swap import Swap


class Conflict(Exception):
    """No stack works. The message gives the cause and the way out."""

    def to_json(self) -> dict[str, Any]:
        return {"ok": False, "reasons": [str(self)]}


@dataclass(frozen=True)
class DriverChoice:
    version: str
    flavour: str
    # "distro", "nvidia", or "unmanaged" for a driver that no package owns.
    source: str
    # The packages that bring it, as apt takes them. A driver that was found on the host names none.
    packages: tuple[str, ...] = ()
    signed: bool = False
    # The part of its packages' names that tells it from other drivers: "580", "580-server", or "" if they have none.
    series: str = ""
    # The kernels that come with it. The last is the one that will boot. Empty when the kernel stays as it is.
    kernels: tuple[str, ...] = ()
    # Whether it replaces a working driver only because dlbox_driver_updates says so.
    update: bool = False
    # Why it is left to someone else, if it is.
    hands_off: str | None = None
    reason: str = ""

    @property
    def kind(self) -> tuple[object, ...]:
        """All that decides which packages make up a driver, but for its exact version."""
        return self.branch, self.series, self.flavour, self.source, self.signed

    @property
    def managed(self) -> bool:
        return self.source != "unmanaged" and not self.hands_off

    @property
    def branch(self) -> int:
        return versions.major(self.version)


@dataclass(frozen=True)
class ToolkitChoice:
    version: str
    # "nvidia", "distro" or "manual".
    source: str
    packages: tuple[str, ...] = ()
    # Set only when the system's default g++ is too new for this nvcc.
    compiler: str | None = None
    # The folder of one that was found on the host.
    found_in: str | None = None
    reason: str = ""

    @property
    def path(self) -> str:
        return self.found_in or f"{paths.CUDA}-{self.version}"


@dataclass(frozen=True)
class CudnnChoice:
    version: str
    cuda: int | None
    # "nvidia", "wheel", "archive" or "manual".
    source: str
    packages: tuple[str, ...] = ()
    # Whether apt must keep it at this version.
    held: bool = False
    found_in: str | None = None
    reason: str = ""

    @property
    def home(self) -> str:
        if self.found_in:
            return self.found_in
        return "/usr" if self.source == "nvidia" else f"{paths.CUDNN}/{self.source}-{self.version}-cuda{self.cuda}"


def runs_on(sass: Iterable[int], capability: str) -> bool:
    """Whether any of the native code runs on a card. Code runs on its own major capability, from its minor up."""
    card = int(capability.replace(".", ""))
    return any(sm // 10 == card // 10 and sm <= card for sm in sass)


@dataclass(frozen=True)
class WheelId:
    """A wheel built from the inputs behind `key`, or what a host needs of one. Its name is stored: keep its form."""

    key: str
    capabilities: tuple[str, ...]
    cpu_flags: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.key}-{'_'.join(self.capabilities)}-{'.'.join(self.cpu_flags) or 'generic'}"

    @classmethod
    def parse(cls, name: str | None) -> "WheelId | None":
        found = re.fullmatch(r"([0-9a-f]{16})-(\d{1,2}\.\d(?:_\d{1,2}\.\d)*)-([\w.]+)", name or "", re.ASCII)
        if not found:
            return None
        return cls(found[1], tuple(found[2].split("_")), () if found[3] == "generic" else tuple(found[3].split(".")))

    @classmethod
    def for_all(cls, needs: Sequence["WheelId"]) -> "WheelId":
        """The one wheel that serves several hosts: code for all their cards, and only the CPU flags that all have."""
        capabilities = sorted({cc for need in needs for cc in need.capabilities}, key=versions.key)
        flags = [flag for flag in needs[0].cpu_flags if all(flag in need.cpu_flags for need in needs)]
        return cls(needs[0].key, tuple(capabilities), tuple(flags))

    @property
    def sass(self) -> list[int]:
        return [int(cc.replace(".", "")) for cc in self.capabilities]

    def serves(self, need: "WheelId") -> bool:
        fits = self.key == need.key and set(self.cpu_flags) <= set(need.cpu_flags)
        return fits and all(runs_on(self.sass, cc) for cc in need.capabilities)


@dataclass(frozen=True)
class Build:
    need: WheelId
    inputs: Mapping[str, Any]
    ref: str
    # The checkout's own .bazelversion overrides the catalog's.
    bazel: str
    # The version of the host's Clang, if that is what nvcc works with.
    clang: int | None = None

    @property
    def brings_compiler(self) -> bool:
        """Whether Bazel downloads a Clang and an old glibc, as from 2.20. The host's own then do not matter."""
        return versions.between(self.inputs["tensorflow"], "2.20", None)

    def suits(self, cudnn: str) -> bool:
        """Whether the built TensorFlow accepts a cuDNN: it refuses one older than that which it was compiled with."""
        return versions.between(cudnn, self.inputs["cudnn"], None)

    @property
    def compiler(self) -> str:
        if self.brings_compiler:
            partner = "a downloaded Clang"
        elif self.clang:
            partner = f"Clang {self.clang}"
        else:
            partner = f"gcc {self.inputs['gcc']}"
        return f"nvcc {self.inputs['cuda']} with {partner}"

    @property
    def compilers(self) -> list[str]:
        """The packages that it needs. configure always asks for a gcc, and Bazel looks for the default one."""
        if self.brings_compiler:
            return ["g++"]
        return [f"g++-{self.inputs['gcc']}", *([f"clang-{self.clang}"] if self.clang else [])]

    def to_json(self) -> dict[str, Any]:
        chosen = {name: self.inputs[name] for name in ("cuda", "cudnn", "python")}
        return {
            "compute_capabilities": list(self.need.capabilities),
            "bazel": self.bazel,
            "compiler": self.compiler,
            **chosen,
        }


@dataclass(frozen=True)
class GivenWheel:
    """A wheel from elsewhere: a URL, or a file on the controller."""

    location: str
    file: str
    sha256: str
    # The compute capabilities of the cards that it must be proved for.
    capabilities: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The name of the folder that a venv is installed from. Later runs know by it which wheel the venv holds."""
        return "-".join(("given", self.sha256[:16], *self.capabilities))

    def is_proved_by(self, installed_name: str | None) -> bool:
        """Whether a venv that was installed from a folder of that name has this wheel, proved for these cards."""
        return set(self.name.split("-")) <= set((installed_name or "").split("-"))


@dataclass(frozen=True)
class FrameworkChoice:
    name: str
    version: str
    # "wheel" for the one on the index, "source", or "given".
    origin: str
    python: str
    # None when the host lacks this Python and uv must fetch it.
    interpreter: str | None = None
    requirements: tuple[str, ...] = ()
    index: str | None = None
    # Whether the default index has the same build, so that `index` may lack it.
    is_default_build: bool = False
    # A venv that was found on the host, and will not do.
    unfit_venv: str | None = None
    reason: str = ""
    build: Build | None = None
    given: GivenWheel | None = None
    # The CUDA that a PyTorch is built for.
    cuda: str | None = None

    @property
    def title(self) -> str:
        return catalog.FRAMEWORKS[self.name]


@dataclass(frozen=True)
class Stack:
    """The goal. `dlbox.plan.presence` tells how much of it a host has."""

    capabilities: tuple[str, ...]
    driver: DriverChoice
    # None on a host that gets only its driver.
    default_toolkit: ToolkitChoice | None
    extra_toolkits: tuple[ToolkitChoice, ...]
    compiler: str | None
    cudnn: CudnnChoice | None
    tensorflow: FrameworkChoice | None
    torch: FrameworkChoice | None
    reasons: tuple[str, ...]
    jax: FrameworkChoice | None = None
    # Set if the planned driver would replace one that works. While that swap waits, the planned one is `awaited`, and
    # `driver` is the present one if the rest of the stack can do with that.
    swap: Swap | None = None
    awaited: DriverChoice | None = None

    @property
    def toolkit(self) -> ToolkitChoice:
        if not self.default_toolkit:
            raise Conflict("That takes a CUDA toolkit, and dlbox_cuda is False.")
        return self.default_toolkit

    @property
    def toolkits(self) -> tuple[ToolkitChoice, ...]:
        return tuple(filter(None, (self.default_toolkit, *self.extra_toolkits)))

    @property
    def frameworks(self) -> tuple[FrameworkChoice, ...]:
        return tuple(filter(None, (self.tensorflow, self.torch, self.jax)))

    def uses(self, source: str) -> bool:
        return any(part and part.source == source for part in (self.driver, *self.toolkits, self.cudnn))

    def to_json(self) -> dict[str, Any]:
        def framework(choice: FrameworkChoice | None) -> dict[str, str] | None:
            return {"version": choice.version, "from": choice.origin} if choice else None

        return {
            "ok": True,
            "compute_capabilities": list(self.capabilities),
            "driver": {"branch": self.driver.branch, "module": self.driver.flavour},
            "driver_source": self.driver.source,
            "cuda": self.default_toolkit and self.default_toolkit.version,
            "host_compiler": self.compiler,
            "cudnn": versions.series(self.cudnn.version) if self.cudnn else None,
            "tensorflow": framework(self.tensorflow),
            "build": self.tensorflow.build.to_json() if self.tensorflow and self.tensorflow.build else None,
            "torch": framework(self.torch),
            "jax": framework(self.jax),
            "reasons": list(self.reasons),
        }

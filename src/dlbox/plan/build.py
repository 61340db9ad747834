"""Decide how TensorFlow is built from source, and which built wheels a host can use."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from dlbox import catalog, versions
from dlbox.catalog import TensorflowRelease
from dlbox.plan import presence
from dlbox.plan.request import Request, refuse_setting
from dlbox.plan.stack import Build, Conflict, CudnnChoice, FrameworkChoice, ToolkitChoice, WheelId
from dlbox.settings.read import is_archive
from dlbox.text import without_passwords

# The processor features that a build may use. Newer ones gain little, and would tie a wheel to a few hosts.
_CPU_FLAGS = ("sse4_2", "avx", "avx2", "fma")
_CORE_HOURS, _CORE_HOURS_EACH_CARD = 25, 5
_GB_EACH_JOB = 2.5


def is_hermetic(version: str) -> bool:
    """Whether Bazel downloads the CUDA that it builds with, as it does from 2.18."""
    return versions.between(version, "2.18", None)


def hermetic_options(request: Request, release: TensorflowRelease) -> list[dict[str, str]]:
    """The pairs of CUDA and cuDNN that Bazel can download for this release, and whose CUDA suits the cards."""
    return [
        row
        for row in catalog.table("frameworks")["hermetic"]
        if versions.between(release.version, row["first"], None) and not request.cards.cuda_problem(row["cuda"])
    ]


def host_clang(request: Request, version: str) -> int | None:
    """
    The version of the host's Clang to build with, or None. Only 2.18 and 2.19 use one, since their rules give any host
    compiler flags that only Clang knows.
    """
    clang: int | None = catalog.table("frameworks")["host_clang"].get(request.release.name)
    return clang if versions.between(version, "2.18", "2.19") else None


def hours(cards: int, parallel: int) -> int:
    """Roughly how long a build takes, for that many compute capabilities and parallel jobs."""
    return max(1, round((_CORE_HOURS + _CORE_HOURS_EACH_CARD * cards) / parallel))


def jobs(cores: int | None, free_gb: float | None) -> int:
    """How many files can compile at once. A large one takes gigabytes of memory, and Bazel itself takes 2."""
    return max(1, min(cores or 1, int(((free_gb or 0) - 2) / _GB_EACH_JOB)))


def finish(
    request: Request,
    release: TensorflowRelease,
    choice: FrameworkChoice,
    toolkit: ToolkitChoice,
    cudnn: CudnnChoice | None,
) -> FrameworkChoice:
    """Add its `Build` to a choice from source, with a reason: the wheel is installed, is stored, or takes hours."""
    settings, machine = request.settings, request.machine
    cuda, library = toolkit.version, versions.series(cudnn.version if cudnn else machine.cudnn.header or release.cudnn)
    if is_hermetic(release.version):
        rows = hermetic_options(request, release)
        row = next((row for row in reversed(rows) if versions.between(row["cuda"], None, cuda)), rows[0])
        cuda, library = row["cuda"], max(row["cudnn"], ".".join(release.cudnn.split(".")[:3]), key=versions.key)
    accepted = catalog.cuda_release(cuda)
    gcc = min(request.release.gcc, accepted.gcc if accepted else 99)
    ref = settings.tensorflow_ref or f"v{choice.version}"
    source = without_passwords(f"{settings.tensorflow_source or ''} {ref}").strip()
    if is_archive(settings.tensorflow_source):
        source = settings.tensorflow_sha256 or request.digest("tensorflow_source", str(settings.tensorflow_source))
    inputs = {
        "tensorflow": choice.version,
        "source": source,
        "patches": [request.digest("tensorflow_patches", path) for path in settings.tensorflow_patches],
        "python": choice.python,
        "glibc": request.release.glibc,
        "cuda": cuda,
        "cudnn": library,
        "gcc": max((one for one in request.release.compilers if one <= gcc), default=gcc),
        "flags": list(settings.bazel_flags),
    }
    key = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]
    need = WheelId(key, request.cards.capabilities, tuple(flag for flag in _CPU_FLAGS if flag in machine.cpu.flags))
    build = Build(need, inputs, ref, settings.bazel or release.bazel, host_clang(request, release.version))

    choice = replace(choice, build=build)
    if is_hermetic(release.version):
        choice = replace(choice, requirements=_with_fitting_cudnn(request, release, choice.requirements, build))

    if presence.has_framework(machine, choice):
        return replace(choice, reason="It was built for these cards, and is installed.")
    if request.is_stored(need):
        return replace(choice, reason=f"{choice.reason} The controller has a wheel that was built for such cards.")
    parallel = settings.build_jobs or (jobs(machine.cpu.cores, machine.cpu.free_gb) if machine.cpu.cores else 8)
    cost = (
        f" It is built once for hosts like this, with Bazel {build.bazel} and {build.compiler}, "
        f"for {' and '.join(need.capabilities)}: roughly {hours(len(need.capabilities), parallel)} hours "
        f"with {parallel} jobs, and {settings.build_disk_gb} GB of disk."
    )
    way_out = " To do without a build, name a wheel in dlbox_tensorflow_wheel, or set dlbox_tensorflow = False."
    return replace(choice, reason=choice.reason + cost + way_out)


def _with_fitting_cudnn(
    request: Request, release: TensorflowRelease, requirements: Sequence[str], build: Build
) -> tuple[str, ...]:
    """The venv's requirements, with a cuDNN that is at least as new as the one compiled against."""
    cuda, compiled = versions.major(build.inputs["cuda"]), build.inputs["cudnn"]
    package = f"nvidia-cudnn-cu{cuda}=="
    for pin in request.settings.python_packages.get("tensorflow", ()):
        if pin.lower().replace("_", "-").startswith(package) and not build.suits(pin.partition("==")[2]):
            raise refuse_setting("python_packages", pin, f"TensorFlow is compiled against cuDNN {compiled}")
    if all(build.suits(one.removeprefix(package)) for one in requirements if one.startswith(package)):
        return tuple(requirements)
    usable = (one for one in catalog.cudnn_wheels(cuda) if build.suits(one) and not request.cards.cudnn_problem(one))
    if not (oldest := next(usable, None)):
        raise Conflict(
            f"TensorFlow {release.version} is compiled against cuDNN {compiled}, which these cards cannot run."
        )
    return tuple(f"{package}{oldest}" if one.startswith(package) else one for one in requirements)

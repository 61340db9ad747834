"""Decide how TensorFlow is built from source, and which built wheels a host can use."""

import hashlib
import json
from dataclasses import replace

from dlbox import catalog, versions
from dlbox.catalog import TensorflowRelease
from dlbox.plan.request import Request
from dlbox.plan.stack import Build, CudnnChoice, FrameworkChoice, ToolkitChoice, WheelId
from dlbox.settings.read import is_archive
from dlbox.text import without_passwords

# Newer ones gain little, and would tie a wheel to a few hosts.
_CPU_FLAGS = ("sse4_2", "avx", "avx2", "fma")
_CORE_HOURS, _CORE_HOURS_EACH_CARD = 25, 5
_GB_EACH_JOB = 2.5


def is_hermetic(version: str) -> bool:
    """From 2.18, Bazel downloads the CUDA that it builds with."""
    return versions.between(version, "2.18", None)


def hermetic_options(request: Request, release: TensorflowRelease) -> list[dict[str, str]]:
    return [
        row
        for row in catalog.table("frameworks")["hermetic"]
        if versions.between(release.version, row["first"], None) and not request.cards.cuda_problem(row["cuda"])
    ]


def host_clang(request: Request, version: str) -> int | None:
    """The rules of 2.18 and 2.19 give any host compiler flags that only Clang knows."""
    clang: int | None = catalog.table("frameworks")["host_clang"].get(request.release.name)
    return clang if versions.between(version, "2.18", "2.19") else None


def hours(cards: int, parallel: int) -> int:
    return max(1, round((_CORE_HOURS + _CORE_HOURS_EACH_CARD * cards) / parallel))


def jobs(cores: int | None, free_gb: float | None) -> int:
    """One of TensorFlow's larger files takes gigabytes to compile, and Bazel itself takes 2."""
    return max(1, min(cores or 1, int(((free_gb or 0) - 2) / _GB_EACH_JOB)))


def finish(
    request: Request,
    release: TensorflowRelease,
    choice: FrameworkChoice,
    toolkit: ToolkitChoice,
    cudnn: CudnnChoice | None,
) -> FrameworkChoice:
    """Give a choice from source its build, and adopt the venv if it holds a wheel that such a build would do for."""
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

    venv = machine.venvs.get("tensorflow")
    held = WheelId.parse(venv.built_wheel) if venv and venv.python == choice.python else None
    if held and held.serves(need):
        return replace(choice, build=build, reason="It was built for these cards, and is installed.")
    parallel = settings.build_jobs or (jobs(machine.cpu.cores, machine.cpu.free_gb) if machine.cpu.cores else 8)
    cost = (
        f" It is built once for hosts like this, with Bazel {build.bazel} and {build.compiler}, "
        f"for {' and '.join(need.capabilities)}: roughly {hours(len(need.capabilities), parallel)} hours "
        f"with {parallel} jobs, and {settings.build_disk_gb} GB of disk."
    )
    return replace(choice, build=build, reason=choice.reason + cost)

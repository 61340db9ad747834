"""PyTorch builds a CUDA extension only with an nvcc of its own major version, so the stack must have one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dlbox import versions
from dlbox.plan import toolkit, torch
from dlbox.plan.request import Request
from dlbox.plan.stack import Conflict, DriverChoice, FrameworkChoice, ToolkitChoice


def with_nvcc(
    request: Request, driver: DriverChoice, pytorch: FrameworkChoice | None, toolkits: Sequence[ToolkitChoice]
) -> tuple[FrameworkChoice | None, tuple[ToolkitChoice, ...]]:
    """
    A PyTorch, and any toolkit that must be added for it. Best is another build of the same release, then one more
    toolkit, and then an older release.
    """
    if not pytorch or not pytorch.cuda or (major := versions.major(pytorch.cuda)) in _majors(toolkits):
        return pytorch, ()
    other = None
    with suppress(Conflict):
        found = torch.choose(request, driver, versions.major(toolkits[0].version))
        other = found if found and found.cuda != pytorch.cuda else None
    if other and other.version == pytorch.version:
        return other, ()
    if _may_exist(request, major):
        with suppress(Conflict, StopIteration):
            added = next(toolkit.options(request, driver, str(major), pytorch.cuda, exact=True))
            return pytorch, (replace(added, reason=f"PyTorch's extensions need an nvcc of CUDA {major}."),)
    if other:
        return replace(
            other, reason=f"{other.reason} It is the newest that this host's nvcc builds extensions for."
        ), ()
    lack = f"No toolkit of CUDA {major} can be had here, so extensions need `dlbox-venv nvcc`."
    return replace(pytorch, reason=f"{pytorch.reason} {lack}"), ()


def _majors(toolkits: Sequence[ToolkitChoice]) -> set[int]:
    return {versions.major(one.version) for one in toolkits}


def _may_exist(request: Request, major: int) -> bool:
    """
    Whether the catalog or the host knows of a toolkit of this major version. That spares a host which can never get one
    the seconds that asking its repositories would take on each run.
    """
    release, has_nvidias = request.release, request.settings.cuda_repo is not False
    usual = [*(release.nvidia_toolkits if has_nvidias else ()), *filter(None, [release.distro_toolkit])]
    return major in map(versions.major, (*usual, *(one.version for one in request.machine.cuda.toolkits)))

"""Judge the frameworks' builds by the table that dlbox's planner has made for this host's cards and driver."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Iterator, Mapping, Sequence

from packaging.version import Version

from dlbox.venv_tool.host import TITLES, host_setting


@dataclass(frozen=True)
class Build:
    """One series of a framework for one CUDA. `version` is its last release, and `python` a first and a last."""

    framework: str
    version: str
    python: Sequence[str]
    cuda: str
    # Why it cannot run here, if it cannot.
    problem: str | None
    # For PyTorch: the tag of its versions, and whether the ordinary index has it.
    tag: str = ""
    is_default: bool = True
    # The extra that brings its CUDA, the limits that it puts on other packages, and what it needs from conda-forge.
    extra: str = ""
    limits: Sequence[str] = ()
    conda: Sequence[str] = ()

    @property
    def series(self) -> str:
        return series_of(self.version)

    def has_python(self, python: str) -> bool:
        return Version(self.python[0]) <= Version(python) <= Version(self.python[1])


def series_of(version: str) -> str:
    return ".".join(map(str, (*Version(version).release, 0)[:2]))


@lru_cache(maxsize=None)
def builds_of(framework: str) -> list[Build]:
    """Every build of a framework in the table, the newest first. There are none on a host with no card."""
    return [Build(**row) for row in host_setting("builds") if row["framework"] == framework]


def of_release(framework: str, version: str) -> list[Build]:
    """The builds of one release, best first. One that is newer than the table is taken to be like the newest."""
    known = builds_of(framework)
    series = known[0].series if known and Version(series_of(version)) > Version(known[0].series) else series_of(version)
    return [one for one in known if one.series == series]


def usable_of_release(framework: str, version: str) -> list[Build]:
    """The builds of one release that run here, best first."""
    return [one for one in of_release(framework, version) if not one.problem]


def torch_build(version: str) -> Build | None:
    """The build that a version of PyTorch names, by its tag or else as the ordinary index's."""
    tag = Version(version).local
    return next((one for one in of_release("torch", version) if (one.tag == tag if tag else one.is_default)), None)


def objections(versions: Mapping[str, str], *, judges_tensorflow: bool) -> Iterator[tuple[str, str]]:
    """For packages that would be installed, each that cannot run here, with the reason in a sentence."""
    for name, version in versions.items():
        if version and (problem := _problem(name, version, judges_tensorflow)):
            yield name, problem


def _problem(name: str, version: str, judges_tensorflow: bool) -> str | None:
    if name == "torch" and builds_of(name):
        tag, build = Version(version).local, torch_build(version)
        if build:
            return (
                build.problem
                and f"PyTorch {series_of(version)} for CUDA {build.cuda} cannot run here: {build.problem}."
            )
        problem: str | None = host_setting("torch_tags").get(tag or "older")
        return problem
    if name == "tensorflow" and judges_tensorflow and (found := of_release(name, version)) and found[0].problem:
        return f"{TITLES[name]} {series_of(version)} cannot run here: {found[0].problem}."
    if plugin := re.fullmatch(r"jax-cuda(\d+)-plugin", name):
        problem = host_setting("jax_plugins").get(plugin[1])
        return problem and f"JAX for CUDA {plugin[1]} cannot run here: {problem}."
    ceiling = host_setting("cudnn_ceiling")
    if ceiling and re.fullmatch(r"nvidia-cudnn-cu\d+", name) and Version(series_of(version)) > Version(ceiling["last"]):
        return f"cuDNN {series_of(version)} cannot run here: {ceiling['why']}."
    return None


def cudnn_limits() -> list[str]:
    ceiling = host_setting("cudnn_ceiling")
    return [f"nvidia-cudnn-cu{cuda}<={ceiling['last']}.999" for cuda in (11, 12)] if ceiling else []


def nearest(framework: str, version: str) -> list[Build]:
    """The builds that run here and are closest to a version: of its own series, or else the next on either side."""
    wanted, usable = Version(series_of(version)), [one for one in builds_of(framework) if not one.problem]
    if same := [one for one in usable if Version(one.series) == wanted]:
        return same[:1]
    later = min(
        (one for one in usable if Version(one.series) > wanted), key=lambda one: Version(one.series), default=None
    )
    earlier = next((one for one in usable if Version(one.series) < wanted), None)
    return [one for one in (later, earlier) if one]

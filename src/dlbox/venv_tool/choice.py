"""Choose what a new environment is made of: a shared venv to stand on, or a Python and the frameworks' builds."""

from __future__ import annotations

import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Iterator

from packaging.version import Version

from dlbox.venv_tool import builds, distributions, standing
from dlbox.venv_tool.fitting import TORCH_FAMILY, Fitting, Unfit, torch_index
from dlbox.venv_tool.host import TITLES, Refusal, host_setting, tool
from dlbox.venv_tool.uv import Failure, Request, Resolution, Uv
from dlbox.venv_tool.wanted import Wanted


@dataclass(frozen=True)
class Choice:
    python: str
    resolution: Resolution
    # The host's own interpreter of that version, if it has one, and the shared venv to stand on, if one will do.
    interpreter: Path | None = None
    shared: Path | None = None

    @property
    def versions(self) -> dict[str, str]:
        own = distributions.versions_in(self.shared) if self.shared else {}
        return {**own, **self.resolution.versions}


def choose(wanted: Wanted, *, may_stand: bool = True) -> Choice:
    """Stand on a shared venv if its framework is needed and it costs no package a version. Otherwise stand alone."""
    own = "{}.{}".format(*sys.version_info)
    offers = list(_shared_venvs(wanted)) if may_stand and not wanted.conda else []
    for name, shared in offers:
        if wanted.named(name, own) and _has_everything(shared, wanted):
            return Choice(standing.python_of(shared), Resolution(Request(())), shared=shared)
    alone: Choice | Refusal
    try:
        alone = _alone(wanted)
    except Refusal as refusal:
        alone = refusal
    for name, shared in offers:
        is_needed = wanted.named(name, own) or (isinstance(alone, Choice) and name in alone.versions)
        if is_needed and (found := _on_top_of(shared, wanted)) and not _costs_versions(found, alone, wanted):
            return Choice(standing.python_of(shared), found, shared=shared)
    if isinstance(alone, Refusal):
        raise alone
    return alone


def _shared_venvs(wanted: Wanted) -> Iterator[tuple[str, Path]]:
    """
    The shared venvs that the requirements could stand on, each with its framework's name. They must allow its Python
    and its version of the framework, and name no second framework.
    """
    for name in TITLES:
        if shared := standing.shared_venv(name):
            python, present = standing.python_of(shared), distributions.of(shared).get(name)
            is_allowed = present and all(
                not one.url and present.version in one.specifier for one in wanted.named(name, python)
            )
            has_rival = any(wanted.named(other, python) for other in TITLES if other != name)
            if is_allowed and not has_rival and _allows(wanted, python):
                yield name, shared


def _allows(wanted: Wanted, python: str) -> bool:
    return any(f"{python}.{patch}" in wanted.python for patch in range(30))


def _has_everything(shared: Path, wanted: Wanted) -> bool:
    """Whether the requirements name only what a shared venv has. That takes neither uv nor the network to tell."""
    present = distributions.of(shared)
    for one in wanted.packages:
        if not one.requirement or one.place or one.name not in present:
            return False
        if present[str(one.name)].version not in one.requirement.specifier:
            return False
        if one.requirement.extras and one.name not in TITLES:
            return False
    return not wanted.constraints


def _on_top_of(shared: Path, wanted: Wanted) -> Resolution | None:
    """What uv would add to an environment that stands on that shared venv, or None if it finds no solution."""
    with tempfile.TemporaryDirectory() as folder:
        standing.make(shared, trial := Path(folder, "trial"), is_trial=True)
        held = standing.held_versions(trial)
        tag = next((Version(one.partition("==")[2]).local for one in held if one.startswith("torch==")), None)
        # The shared venv has brought the CUDA that an extra would ask for.
        request = Request(tuple(one for one in wanted.packages if one.name not in TITLES), tuple(held))
        with suppress(Refusal):
            return Uv(wanted).preview(
                replace(request, torch_index=torch_index(tag) if tag else None), trial / "bin/python"
            )
    return None


def _costs_versions(on_top: Resolution, alone: Choice | Refusal, wanted: Wanted) -> bool:
    """Whether uv has met the shared framework only by going back to an old release of something that was asked for."""
    if isinstance(alone, Refusal):
        return False
    names = {one.name for one in wanted.packages if one.name and one.name not in TORCH_FAMILY}
    pairs = ((on_top.versions.get(name), alone.versions.get(name)) for name in names)
    return any(ours and theirs and Version(ours) < Version(theirs) for ours, theirs in pairs)


def interpreters() -> dict[str, Path]:
    found = (one for folder in ("/usr/local/bin", "/usr/bin") for one in Path(folder).glob("python3.*"))
    return {one.name[len("python") :]: one for one in found if one.suffix[1:].isdigit() and one.exists()}


def _pythons(wanted: Wanted) -> list[str]:
    """
    The versions of Python that the requirements allow, the best first: the favourite, the system's own, and the host's
    others. Older ones come before newer ones, since more old code supports them.
    """
    first, last = (Version(one).minor for one in host_setting("pythons"))
    own, local = sys.version_info.minor, interpreters()
    known = {f"3.{minor}" for minor in range(first, last + 1)} | {one for one in local if Version(one).minor >= first}

    def rank(python: str) -> tuple[object, ...]:
        minor = Version(python).minor
        return python != wanted.favourite_python, minor != own, python not in local, minor > own, abs(minor - own)

    if not (allowed := sorted((one for one in known if _allows(wanted, one)), key=rank)):
        raise Refusal(f"Python {wanted.python} is asked for, and dlbox-venv can get only 3.{first} to 3.{last}.")
    return allowed


def _alone(wanted: Wanted) -> Choice:
    """The first Python on which the requirements resolve, unless a later one has wheels for more of them."""
    uv, best, refusals = Uv(wanted), None, []
    searches = [Fitting(wanted, one, partial(uv.resolve, python=one)) for one in _pythons(wanted)]
    searches[0].refuse_unfit_pins()
    if not (suitable := [one for one in searches if one.suits_python()]):
        others = (
            Fitting(wanted, one, partial(uv.resolve, python=one))
            for one in _pythons(replace(wanted, python=Wanted().python))
        )
        fitting = sorted((one.python for one in others if one.suits_python()), key=Version)
        raise Refusal(
            f"No build that these pins allow, and that runs here, is made for Python {wanted.python}."
            + (f" --python can name one of {', '.join(fitting)}." if fitting else "")
        )
    for search in suitable:
        try:
            found = Choice(search.python, search.find(), interpreters().get(search.python))
        except (Failure, Unfit) as refusal:
            refusals.append(refusal)
            if "Failed to fetch" in str(refusal) and not best:  # another Python would fare no better
                break
            continue
        if not best or _has_more_wheels(found, best):
            best = found
        if not _pinned_without_wheels(best, wanted):
            break
    if not best:
        raise next((one for one in refusals if isinstance(one, Unfit)), refusals[0])
    return best


def _pinned_without_wheels(choice: Choice, wanted: Wanted) -> bool:
    """
    Whether a package whose version is limited has no wheel for the chosen Python, so that another may do better. The
    newest release of a package has a wheel for this Python, or for none.
    """
    return any(one.specifier for name in choice.resolution.without_wheels for one in wanted.named(name, choice.python))


def _has_more_wheels(found: Choice, best: Choice) -> bool:
    can_be_had = bool(found.interpreter or tool("micromamba"))
    return can_be_had and len(found.resolution.without_wheels) < len(best.resolution.without_wheels)


def reasons(choice: Choice, wanted: Wanted) -> Iterator[str]:
    versions = choice.versions
    if choice.shared:
        yield f"It stands on {choice.shared.name}, which satisfies the requirements and needs no download."
        return
    source = "the host's own" if choice.interpreter and not wanted.conda else "from conda-forge"
    yield f"Python {choice.python}, {source}: it is the first that the requirements and their wheels allow."
    for name, title in TITLES.items():
        version = versions.get(name)
        if not version:
            continue
        if name == "torch":
            build = builds.torch_build(version)
        else:
            build = next(iter(builds.usable_of_release(name, version)), None)
        if build:
            yield f"{title} {version} for CUDA {build.cuda}: it has code for every card, and runs on this driver."
        else:
            yield f"{title} {version}: it is not known to use the cards."
    for name in (name for name in versions if name.startswith("nvidia-cudnn-cu")):
        ceiling = host_setting("cudnn_ceiling")
        yield f"cuDNN {versions[name]}: {ceiling['why'] if ceiling else 'the framework asks for it'}."

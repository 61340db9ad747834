"""Steer uv to frameworks that run on this host, or say why the requirements allow none."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Callable, Iterator, Mapping

from packaging.requirements import Requirement
from packaging.version import Version

from dlbox.text import without_passwords
from dlbox.venv_tool import builds
from dlbox.venv_tool.builds import Build
from dlbox.venv_tool.host import TITLES, Refusal, host_setting
from dlbox.venv_tool.uv import Failure, Request, Resolution, named
from dlbox.venv_tool.wanted import Wanted

TORCH_FAMILY = ("torch", "torchvision", "torchaudio", "torchtext", "torchdata")


class Unfit(Refusal):
    """What is asked for cannot run here. `alternatives` are requirements for the nearest versions that can."""

    def __init__(self, name: str, version: str, problem: str, *, is_direct: bool) -> None:
        lead = f"{name}=={version} is asked for." if is_direct else f"The requirements would install {name}=={version}."
        super().__init__(f"{lead} {problem}")
        self.alternatives = (
            [f"{name}=={_pin(one, version)}" for one in builds.nearest(name, version)] if name in TITLES else []
        )
        if name.startswith("jax-cuda"):
            self.alternatives = ["jax"]


def _pin(build: Build, instead_of: str) -> str:
    """The version to offer from a build: the one that was asked for if it is of that series, or else the last."""
    return Version(instead_of).public if build.series == builds.series_of(instead_of) else build.version


def torch_index(tag: str) -> str:
    return f"{os.environ.get('DLBOX_TORCH_MIRROR') or host_setting('torch_mirror')}/{tag}"


def _releases(build: Build) -> list[str]:
    """Every release of a build's series, the newest first."""
    return [f"{build.series}.{patch}" for patch in range(Version(build.version).micro, -1, -1)]


def _older_than_known(framework: str, asked: list[Requirement]) -> str | None:
    """The version in a pin or an upper limit that is before every release in the table."""
    known = builds.builds_of(framework)
    limits = (one.version.rstrip(".*") for each in asked for one in each.specifier if one.operator in ("==", "<", "<="))
    return next((one for one in limits if known and Version(one) < Version(known[-1].series)), None)


def _limits_to(allowed: list[Build], framework: str) -> list[str]:
    """Specifiers that rule out every other series. One that is newer than the table goes with the newest in it."""
    known = builds.builds_of(framework)
    others = sorted({one.series for one in known} - {one.series for one in allowed})
    return [f"<{series}" if series == known[0].series else f"!={series}.*" for series in others]


@dataclass
class Fitting:
    """
    The search, on one Python, for a resolution whose frameworks run here. `resolve` asks uv, and `installed` is what
    the environment has already.
    """

    wanted: Wanted
    python: str
    resolve: Callable[[Request], Resolution]
    installed: Mapping[str, str] = field(default_factory=dict)

    def _allowed(self, build: Build) -> str | None:
        """The newest release of a build that the requirements allow, if any."""
        for release in _releases(build):
            spellings = (release, f"{release}+{build.tag}") if build.tag else (release,)
            asked = self.wanted.named(build.framework, self.python)
            if all(any(map(one.specifier.contains, spellings)) for one in asked):
                return release
        return None

    def _exact_torch(self) -> Version | None:
        pins = (one for asked in self.wanted.named("torch", self.python) for one in asked.specifier)
        return next(
            (Version(one.version) for one in pins if one.operator in ("==", "===") and "*" not in one.version), None
        )

    @property
    def _main_framework(self) -> str | None:
        """The framework that is to use the cards. Another is most often there for its tools, such as TensorBoard."""
        return next((name for name in ("torch", "jax", "tensorflow") if self.wanted.named(name, self.python)), None)

    @property
    def _judges_tensorflow(self) -> bool:
        """Whether TensorFlow is meant to use the cards, so that a build of it which cannot is refused."""
        has_extra = any(one.extras & {"and-cuda", "and_cuda"} for one in self.wanted.named("tensorflow", self.python))
        return has_extra or (self._main_framework == "tensorflow" and "torch" not in self.installed)

    def refuse_unfit_pins(self) -> None:
        """Raise Unfit if the pins alone rule out every build that runs here. It asks no index."""
        exact = self._exact_torch()
        if exact and (exact.local or not builds.of_release("torch", str(exact))):
            for name, problem in builds.objections({"torch": str(exact)}, judges_tensorflow=False):
                raise Unfit(name, str(exact), problem, is_direct=True)
        for name in TITLES:
            asked = self.wanted.named(name, self.python)
            if not asked or any(one.url for one in asked) or (name == "tensorflow" and not self._judges_tensorflow):
                continue
            allowed = [one for one in builds.builds_of(name) if self._allowed(one)]
            if name == "tensorflow" and not allowed and (old := _older_than_known(name, asked)):
                raise Unfit(name, old, "It is too old for every Python that dlbox-venv can get.", is_direct=True)
            if allowed and all(one.problem for one in allowed) and not (name == "torch" and exact and exact.local):
                problem = f"{TITLES[name]} {allowed[0].series} cannot run here: {allowed[0].problem}."
                raise Unfit(name, str(self._allowed(allowed[0])), problem, is_direct=True)

    def suits_python(self) -> bool:
        """Whether each framework that is named has a build for this Python, as far as the table knows."""
        for name in (name for name in TITLES if self.wanted.named(name, self.python)):
            allowed = [one for one in builds.builds_of(name) if self._allowed(one)]
            usable = [one for one in allowed if not one.problem] or allowed
            if usable and not any(one.has_python(self.python) for one in usable):
                return False
        return True

    def find(self) -> Resolution:
        """Put each request to uv in turn, and give the first answer that runs here. Otherwise raise the best cause."""
        plain, objection, failure = Request(tuple(self.wanted.packages)), None, None
        silent_index = None
        for request in self._requests(plain):
            try:
                found = self._completed(
                    self.resolve(replace(request, late=plain.late, packages=plain.packages, compiles=plain.compiles))
                )
            except Failure as error:
                failure = failure or error
                if request.torch_index and re.search("Failed to fetch|error sending request", str(error)):
                    silent_index = request.torch_index
                continue
            plain = replace(
                plain,
                late=found.request.late,
                compiles=found.request.compiles,
                packages=tuple(one for one in plain.packages if one not in found.request.late),
            )
            problem = next(builds.objections(found.versions, judges_tensorflow=self._judges_tensorflow), None)
            if not problem:
                return found
            name, words = problem
            objection = objection or Unfit(
                name, found.versions[name], words, is_direct=bool(self.wanted.named(name, self.python))
            )
        if silent_index:
            raise Failure(
                f"The build of PyTorch that suits this host and these pins is at {without_passwords(silent_index)}, "
                "which does not answer. DLBOX_TORCH_MIRROR names a mirror of it."
                + (f" Without that index: {objection or failure}" if objection or "fetch" not in str(failure) else "")
            )
        if not objection:
            # What uv would take if it were left alone tells best what is in the way.
            found = self.resolve(plain)
            for name, words in builds.objections(found.versions, judges_tensorflow=self._judges_tensorflow):
                raise Unfit(name, found.versions[name], words, is_direct=False)
        raise objection or failure or Refusal("No build of the frameworks fits.")

    def _requests(self, plain: Request) -> Iterator[Request]:
        """The ways to ask, the most likely first. Each keeps to the builds of PyTorch that one index has."""
        limits = (
            *builds.cudnn_limits(),
            *self._without_unfit("jax"),
            *(self._without_unfit("tensorflow") if self._judges_tensorflow else ()),
        )
        plain, exact = replace(plain, constraints=limits), self._exact_torch()
        if present := self.installed.get("torch"):
            tag = Version(present).local
            yield replace(plain, constraints=(*limits, f"torch=={present}"))
            if tag and not self.wanted.index:
                yield replace(plain, constraints=(*limits, f"torch=={present}"), torch_index=torch_index(tag))
        if exact and exact.local:
            from_its_index = replace(plain, torch_index=torch_index(exact.local))
            has_own_sources = self.wanted.index or self.wanted.extra_indexes or self.wanted.options
            yield plain if has_own_sources else from_its_index
            yield from_its_index
            return
        is_named = any(not one.url for one in self.wanted.named("torch", self.python))
        groups = self._torch_groups()
        if not (is_named and groups) or self.wanted.index or self.wanted.extra_indexes:
            yield plain
        for tag, group in groups.items():
            constraint = ",".join([f"torch>={group[-1].series}", *_limits_to(group, "torch")])
            yield replace(plain, constraints=(*limits, constraint), torch_index=torch_index(tag) if tag else None)

    def _without_unfit(self, name: str) -> list[str]:
        """A constraint that rules out each series of a framework that cannot run here, if there is any."""
        limits = _limits_to([one for one in builds.builds_of(name) if not one.problem], name)
        return [name + ",".join(limits)] if limits else []

    def _torch_groups(self) -> dict[str, list[Build]]:
        """The builds that run here, by their index, with "" for the ordinary one. That of the newest comes first."""
        usable = [
            one
            for one in builds.builds_of("torch")
            if not one.problem and one.has_python(self.python) and self._allowed(one)
        ]
        groups: dict[str, list[Build]] = {}
        for one in usable:
            groups.setdefault("" if one.is_default else one.tag, []).append(one)
        favourite = next((one for one in usable if one.tag == self.wanted.favourite_build), None)
        if favourite:
            own = {favourite.tag: [one for one in usable if one.tag == favourite.tag]}
            # The ordinary index has that very build, but a companion may ask for it by its tag.
            is_on_both = favourite.is_default and len({one.series for one in usable}) == 1
            groups = {**groups, **own} if is_on_both else {**own, **groups}
        return groups

    def _must_run_here(self, framework: str) -> bool:
        if framework == "tensorflow":
            return self._judges_tensorflow
        return framework == "torch" or bool(self.wanted.named(framework, self.python))

    def _completed(self, found: Resolution) -> Resolution:
        """Add what the chosen frameworks need in order to use the cards, and the limits that they put on others."""
        extras: list[str] = []
        limits: list[str] = []
        for name in TITLES:
            version = found.versions.get(name) or self.installed.get(name)
            if not (version and self._must_run_here(name)):
                continue
            has_plugin = name == "jax" and any(
                one.endswith("-plugin") for one in (*found.versions, *self.installed) if one.startswith("jax-cuda")
            )
            for build in builds.usable_of_release(name, version)[:1]:
                limits += build.limits
                if build.extra and not has_plugin and (name != "jax" or self._main_framework == "jax"):
                    extras.append(f"{name}[{build.extra}]=={version}")
        if self.wanted.is_exact or not (extras or limits):
            return found
        request = replace(found.request, packages=(*found.request.packages, *named(extras)))
        pinned = tuple(f"{name}=={found.versions[name]}" for name in TITLES if found.versions.get(name))
        with suppress(Failure):  # the requirements' own pins outrank those limits
            return self.resolve(replace(request, constraints=(*request.constraints, *pinned, *limits)))
        return self.resolve(request) if extras else found

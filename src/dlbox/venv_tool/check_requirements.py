"""Import each package whose requirements are not met. Most such packages work, so only a failure counts."""

from __future__ import annotations

from contextlib import suppress
from typing import Container, Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dlbox.venv_tool import asking
from dlbox.venv_tool.distributions import Distribution
from dlbox.venv_tool.faults import Environment, Fault
from dlbox.venv_tool.wanted import applies_on


def _unmet(environment: Environment, package: Distribution) -> Iterator[tuple[str, str]]:
    """Each requirement of a package that is not met, with what is there in its place."""
    python = environment.said["python"]
    for line in package.requirements:
        with suppress(ValueError):  # old packages have versions and requirements that no longer parse
            one = Requirement(line)
            if not applies_on(one, python):
                continue
            present = environment.packages.get(canonicalize_name(one.name))
            if not (present and one.specifier.contains(present.version, prereleases=True)):
                yield f"{one.name}{one.specifier}", f"{present} is installed" if present else "it is not installed"


def _modules(package: Distribution) -> list[str]:
    names = (one[: -len(end)] for one in package.files for end in ("/__init__.py", ".py") if one.endswith(end))
    return [name for name in names if name.isidentifier() and name not in ("test", "tests", "setup")]


def judge(environment: Environment, *, other_than: Container[str]) -> Iterator[Fault]:
    """
    A fault for each of the environment's own packages that lacks a requirement and does not import. One that it only
    sees, in the shared venv or the system's Python, is not its to mend.
    """
    own = (one for one in environment.packages.values() if environment.folder.resolve() in one.record.resolve().parents)
    packages = (one for one in own if one.name not in other_than and not one.is_copy)
    unmet = {one.name: found for one in packages if (found := list(_unmet(environment, one)))}
    nothing: dict[str, list[str]] = {"extensions": [], "libraries": [], "sonames": []}
    tasks = {name: {**nothing, "modules": _modules(environment.packages[name])} for name in unmet}
    answers = asking.run(environment.python, "loading.py", variables={}, given=[tasks, []]) if tasks else {}
    for name, found in unmet.items():
        if error := answers.get(name, {}).get("error"):
            causes = "; ".join(f"{requirement}, and {instead}" for requirement, instead in found)
            words = f"{environment.packages[name]} does not import ({error}). It needs {causes}."
            yield Fault(words, environment.add(*(requirement for requirement, _ in found)))

"""Which packages of a venv people have added. uv marks all that it installs as asked for, so that is no guide."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from dlbox.remote.probe import Probe, Question

# What dlbox asks for in any venv, besides pins.
_OURS = ("tensorflow[and-cuda]", "tensorflow-gpu", "torch", "jax[cuda12,cuda13]", "numpy", "pip")
_LINUX = {"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux"}
_PROCESSORS = ("x86_64", "aarch64")


def added_packages(venv: str, pins: Iterable[str]) -> Question[dict[str, str]]:
    probe = Probe("added", f"what was added to {venv}", venv=venv)
    return Question((probe,), lambda readings: find(readings.text(probe), pins))


def find(answer: str, pins: Iterable[str]) -> dict[str, str]:
    """
    The packages that uv did not install, or that none of dlbox's requirements needs, each as change/carry-over.sh takes
    it. `answer` is the output of read/added.sh.
    """
    requirements: dict[str, str] = {}
    installers: dict[str, str] = {}
    needs: dict[str, list[Requirement]] = {}
    name, python = "", "3"
    for kind, text, *rest in (line.split("\t") for line in answer.splitlines() if "\t" in line):
        if kind == "package":
            python = text.partition("/")[0].removeprefix("python").rstrip("t")
            name = canonicalize_name(text.rpartition("/")[2].partition("-")[0])
            installers[name] = "".join(rest)
            requirements[name] = f"{name}=={text.rpartition('-')[0].rpartition('-')[2].removesuffix('.dist')}"
        elif kind == "origin":
            requirements[name] = _from_origin(name, text)
        else:
            with suppress(InvalidRequirement):
                needs.setdefault(name, []).append(Requirement(text))
    roots = [*_OURS, *pins, *(name for name in installers if re.fullmatch(r"nvidia-cudnn-cu\d+", name))]
    asked = [Requirement(root) for root in roots]
    markers = _LINUX | {"python_version": python, "python_full_version": f"{python}.0"}
    required = {name for one in _PROCESSORS for name in _closure(asked, needs, markers | {"platform_machine": one})}
    own = {canonicalize_name(one.name) for one in asked}
    return {
        name: requirements[name]
        for name, by in installers.items()
        if name not in own and (by != "uv" or name not in required)
    }


def _from_origin(name: str, record: str) -> str:
    """
    The requirement that installs a package again, from its direct_url.json. One that came from a local path is only
    marked as "folder:NAME", since to build it again root would run whatever its owner has put there since.
    """
    with suppress(ValueError, KeyError, TypeError):
        origin = json.loads(record)
        url = origin["url"]
        part = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        if not url.startswith("file:") and "vcs_info" in origin:
            return f"{name} @ {origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}{part}"
        if not url.startswith("file:"):
            return f"{name} @ {url}{part}"
    return f"folder:{name}"


def _closure(roots: list[Requirement], needs: dict[str, list[Requirement]], environment: dict[str, str]) -> set[str]:
    """The names of the roots and of all that they require, directly or not, under the markers in `environment`."""
    waiting, seen = list(roots), set[tuple[str, str]]()
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        for extra in ("", *wanted.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                situation = environment | {"extra": extra}
                waiting += [one for one in needs.get(name, ()) if not one.marker or one.marker.evaluate(situation)]
    return {name for name, _ in seen}

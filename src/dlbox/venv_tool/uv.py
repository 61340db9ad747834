"""Have uv resolve and install. It is told what to take in files, so that no password is on a command line."""

from __future__ import annotations

import configparser
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, Mapping, Sequence, TypeVar
from urllib.parse import unquote

import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dlbox.text import without_passwords
from dlbox.venv_tool.host import Refusal, host_setting, network, required_tool
from dlbox.venv_tool.wanted import Package, Wanted

T = TypeVar("T")
# Packages that uv may not build: they have wheels for every Python they support, and fail slowly on any other.
_NEVER_COMPILED = (
    "numpy,scipy,pandas,scikit-learn,scikit-image,matplotlib,opencv-python,tokenizers,numba,llvmlite,grpcio"
)
_NEEDS_FRAMEWORK = re.compile(
    r"(?i)No module named '?(torch|jax|tensorflow|numpy|cython|pkg_resources)|\bnvcc\b|CUDA_HOME|CUDA version|pytorch"
)
_NEEDS_NVCC = re.compile(r"(?i)No module named '?torch|\bnvcc\b|CUDA_HOME|CUDA version|pytorch")


class Failure(Refusal):
    """uv has failed. The message is all that it said."""


@dataclass(frozen=True)
class Request:
    packages: tuple[Package, ...]
    constraints: tuple[str, ...] = ()
    # The index of a build of PyTorch that the ordinary index lacks.
    torch_index: str | None = None
    # The packages that can be built only once the others are there, and whether one of them needs PyTorch or nvcc.
    late: tuple[Package, ...] = ()
    compiles: bool = False


@dataclass(frozen=True)
class Resolution:
    request: Request
    # A package that is built from a folder or by its user has "" for its version.
    versions: Mapping[str, str] = field(default_factory=dict)
    # The packages from an index that have no wheel for this Python.
    without_wheels: frozenset[str] = frozenset()


def pip_settings(files: Sequence[Path]) -> dict[str, str]:
    settings = configparser.RawConfigParser(strict=False)
    try:
        settings.read(files, encoding="utf-8-sig")
    except configparser.Error as error:
        raise Refusal(f"pip's settings cannot be read: {without_passwords(str(error))}") from None
    return {key: value for part in ("global", "install") if part in settings for key, value in settings[part].items()}


def own_pip_settings() -> dict[str, str]:
    """The indexes that this user has told pip of."""
    found = pip_settings([Path.home() / ".pip/pip.conf", Path.home() / ".config/pip/pip.conf"])
    variables = {
        key: os.environ.get(f"PIP_{key.upper().replace('-', '_')}") for key in ("index-url", "extra-index-url")
    }
    return {**found, **{key: value for key, value in variables.items() if value}}


def _system_index() -> str | None:
    if not os.access("/etc/pip.conf", os.R_OK):
        return None
    found = re.search(r"^index-url *[=:] *(\S+)", Path("/etc/pip.conf").read_text(), re.MULTILINE)
    return found[1] if found else None


class Uv:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted

    def _environment(self, request: Request, more: Mapping[str, str]) -> dict[str, str]:
        """
        The variables for one run of uv, which name its indexes. A file's own index outranks every setting, and uv is
        told to take the best version from any index, as pip does.
        """
        own, variables = own_pip_settings(), {**network(), **more}
        settings = (variables.pop("UV_DEFAULT_INDEX", None), variables.pop("UV_INDEX_URL", None), own.get("index-url"))
        if index := next(
            filter(None, (self.wanted.index, *settings, host_setting("pip_index"), _system_index())), None
        ):
            variables["UV_DEFAULT_INDEX"] = index
        others = (
            request.torch_index,
            *self.wanted.extra_indexes,
            own.get("extra-index-url"),
            variables.get("UV_INDEX"),
        )
        if listed := " ".join(filter(None, others)).split():
            variables["UV_INDEX"] = " ".join(listed)
        return {**variables, "UV_INDEX_STRATEGY": "unsafe-best-match"}

    def run(self, request: Request, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
        """Run `uv pip` on a request, and give all that it printed."""
        lists = {
            "--requirements": [*self.wanted.options, *(one.text for one in request.packages)],
            "--constraints": [*self.wanted.constraints, *request.constraints],
            "--build-constraints": [one for one in request.constraints if one.startswith("torch==")],
            "--excludes": [one.name for one in request.late if one.name],
        }
        with tempfile.TemporaryDirectory() as folder:
            command = [
                required_tool("uv"),
                "pip",
                *arguments,
                "--no-sources",
                *(["--no-deps"] if self.wanted.is_exact else []),
                *(["--prerelease=allow"] if self.wanted.allows_prereleases else []),
            ]
            for option, lines in lists.items():
                if lines or option == "--requirements":
                    (file := Path(folder, f"{option[2:]}.txt")).write_text("\n".join(lines))
                    command += (
                        [str(file)] if option == "--requirements" and arguments[0] == "compile" else [option, str(file)]
                    )
            if not any(line.startswith("--no-binary") for line in self.wanted.options):
                command.append(f"--only-binary={_NEVER_COMPILED}")
            environment = self._environment(request, variables or {})
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
            )
        if done.returncode:
            raise Failure(without_passwords(done.stderr.strip()))
        return done.stdout if arguments[0] == "compile" else done.stderr

    def resolve(self, request: Request, python: str) -> Resolution:
        """What a new environment with that version of Python would get."""
        target = ("--python", sys.executable, "--python-version", python)
        request, lock = self.around_builds(
            request, lambda one: self.run(one, "compile", "-q", "--format=pylock.toml", *target)
        )
        rows = tomli.loads(lock).get("packages", [])
        versions = {
            row["name"]: row.get("version", "") if _is_published(str(row.get("archive"))) else "" for row in rows
        }
        return Resolution(
            request, versions, frozenset(row["name"] for row in rows if "sdist" in row and not row.get("wheels"))
        )

    def preview(self, request: Request, python: Path, flags: Sequence[str] = ()) -> Resolution:
        """What would be added to an environment, or replaced in it."""
        request, said = self.around_builds(
            request, lambda one: self.run(one, "install", "--dry-run", f"--python={python}", *flags)
        )
        versions = {}
        for name, version, place in re.findall(r"^ \+ ([\w.-]+)(?:==(\S+))?(.*)$", said, re.MULTILINE):
            in_file_name = re.search(r"/[^/-]+-([^/-]+)-[^/]*\.whl", unquote(place))
            version = version or (in_file_name[1] if in_file_name else "")
            versions[str(canonicalize_name(name))] = version if _is_published(place) else ""
        return Resolution(request, versions)

    def around_builds(self, request: Request, work: Callable[[Request], T]) -> tuple[Request, T]:
        """Do some work, leaving for later each package whose build fails for want of what the others bring."""
        while True:
            try:
                return request, work(request)
            except Failure as failure:
                is_build = "build backend returned an error" in str(failure) and _NEEDS_FRAMEWORK.search(str(failure))
                if not (is_build and (culprit := self._culprit(request, str(failure)))):
                    raise
                compiles = request.compiles or bool(_NEEDS_NVCC.search(str(failure)))
            others = tuple(one for one in request.packages if one != culprit)
            request = replace(request, packages=others, late=(*request.late, culprit), compiles=compiles)

    def _culprit(self, request: Request, said: str) -> Package | None:
        """
        The package whose build has failed, by what uv has said. None if it is not known, or has been put off already.
        """
        named = re.search(r"Failed to (?:download and )?build `([\w.-]+)(==[^`\s]+)?([^`]*)`", said)
        sources = [one for one in request.packages if one.is_source]
        if named and not named[3]:
            name = canonicalize_name(named[1])
            pin = Package(name + (named[2] or ""), Requirement(name + (named[2] or "")))
            found = next((one for one in request.packages if one.name == name), pin)
            return found if found not in request.late else None
        # uv does not say which it was, if it has not come as far as the package's name.
        return next(
            (one for one in sources if len(sources) == 1 or not self._has_metadata(one, named and named[3])), None
        )

    def _has_metadata(self, package: Package, failed_place: str | None) -> bool:
        """
        Whether uv can read a source package's metadata. If uv has named the place that failed, all others count as
        read.
        """
        if failed_place:
            return str(package.place).partition("#")[0] not in unquote(failed_place)
        try:
            self.run(
                Request((package,)),
                "compile",
                "-q",
                "--python",
                sys.executable,
                *([] if self.wanted.is_exact else ["--no-deps"]),
            )
        except Failure:
            return False
        return True


def _is_published(place: str) -> bool:
    """
    Whether a place is anything but a wheel that somebody has built for themselves. Such a wheel may have code for any
    card, so its version says nothing.
    """
    return not re.search(r"-[\d.]+-cp[^/]*-linux_\w+\.whl", place)


def named(texts: Sequence[str]) -> tuple[Package, ...]:
    return tuple(Package(text, Requirement(text)) for text in texts)

"""Make an environment from a choice, and install packages into one."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Mapping
from urllib.parse import urlsplit

from packaging.version import Version

from dlbox.venv_tool import builds, conda, distributions, standing, toolchain
from dlbox.venv_tool.choice import Choice
from dlbox.venv_tool.fitting import TORCH_FAMILY, Fitting
from dlbox.venv_tool.host import TITLES, Refusal, host_setting, network, required_tool, say, tool
from dlbox.venv_tool.toolchain import Toolchain
from dlbox.venv_tool.uv import Failure, Request, Resolution, Uv, named, own_pip_settings
from dlbox.venv_tool.wanted import Package, Wanted

# Later releases have no pkg_resources.
_SETUPTOOLS = "setuptools<80"
# What a setup.py that imports PyTorch takes for granted.
_BUILD_TOOLS = (_SETUPTOOLS, "wheel", "ninja", "packaging", "psutil")
_ACTIVATE = """# Source this file to use the environment, and run `deactivate` to leave it.
deactivate () {{
    if [ -n "${{_DLBOX_OLD_PATH-}}" ]; then PATH=$_DLBOX_OLD_PATH; unset CONDA_PREFIX _DLBOX_OLD_PATH; hash -r; fi
}}
deactivate
_DLBOX_OLD_PATH=$PATH
export CONDA_PREFIX={prefix} PATH={prefix}/bin:"$PATH"
hash -r
"""


def compiles(resolution: Resolution) -> bool:
    """Whether something is known, before any download, to need nvcc."""
    folders = filter(None, (one.folder for one in (*resolution.request.packages, *resolution.request.late)))
    return resolution.request.compiles or any(_has_cuda_source(folder) for folder in folders)


def _has_cuda_source(folder: Path) -> bool:
    scripts = (folder / name for name in ("setup.py", "pyproject.toml", "CMakeLists.txt"))
    return any(
        re.search(r"CUDAExtension|\.cu\b|LANGUAGES.*CUDA", one.read_text(errors="replace"))
        for one in scripts
        if one.exists()
    )


def planned_toolchain(versions: Mapping[str, str], resolution: Resolution) -> Toolchain | None:
    """The compilers that PyTorch would get: the host's if they match, or else conda-forge's if anything needs nvcc."""
    if not (versions.get("torch") and (build := builds.torch_build(versions["torch"]))):
        return None
    found = toolchain.choose(build.cuda, may_fetch=compiles(resolution))
    if not found and compiles(resolution):
        raise toolchain.lacking(build.cuda)
    return found


def make(folder: Path, choice: Choice, wanted: Wanted, *, as_conda: bool = False) -> None:
    has_own_settings = (folder / "pip.conf").exists()
    if choice.shared:
        standing.make(choice.shared, folder)
    elif wanted.conda or as_conda:
        say(f"Installing Python {choice.python}{' and its packages' if wanted.conda else ''} from conda-forge.")
        conda.install_leniently(folder, choice.python, ["pip", *wanted.conda, *_libraries(choice, wanted)])
        (folder / "bin/activate").write_text(_ACTIVATE.format(prefix=shlex.quote(str(folder))))
    else:
        _venv(folder, choice, _libraries(choice, wanted))
    if not has_own_settings:
        _point_pip_at_mirror(folder)
    if not choice.shared:
        _register(folder)
    request = choice.resolution.request
    if not (choice.shared or wanted.conda or as_conda):
        # Up to Python 3.11 every venv had setuptools, and the packages of that time import it without asking for it.
        expects_setuptools = Version(choice.python) < Version("3.12") and "setuptools" not in choice.versions
        seeds = named(["pip", _SETUPTOOLS] if expects_setuptools else ["pip"])
        request = replace(request, packages=(*request.packages, *seeds))
    install(folder, wanted, replace(choice.resolution, request=request))


def _register(folder: Path) -> None:
    """Link the folder among the leases, so that the doctor finds it if it dies. It searches only the tops of homes."""
    with suppress(OSError):
        Path(host_setting("leases"), f"own.{os.getuid()}.{zlib.crc32(os.fsencode(folder)):08x}").symlink_to(folder)


def _libraries(choice: Choice, wanted: Wanted) -> list[str]:
    """The CUDA and the cuDNN of a TensorFlow that is too old to bring its own."""
    version = choice.versions.get("tensorflow") if "torch" not in choice.versions else None
    found = builds.of_release("tensorflow", version) if version and wanted.named("tensorflow", choice.python) else []
    return list(found[0].conda) if found else []


def _venv(folder: Path, choice: Choice, libraries: list[str]) -> None:
    """Make the empty venv. A Python from conda-forge goes inside it, and finds the `libraries` installed beside it."""
    python = str(choice.interpreter or choice.python)
    if libraries or (not choice.interpreter and tool("micromamba")):
        say(f"Installing Python {choice.python} from conda-forge.")
        conda.install(folder / ".python", [f"python={choice.python}", *libraries])
        python = str(folder / ".python/bin/python")
    command = [required_tool("uv"), "venv", "-q", "--allow-existing", "--no-project", "--python", python, str(folder)]
    done = subprocess.run(command, env=network(), capture_output=True, text=True)
    if done.returncode:
        raise Refusal(f"Could not make {folder}: {done.stderr.strip()}")


def _point_pip_at_mirror(folder: Path) -> None:
    """Have pip in the environment take the lab's index, unless the user has named one."""
    if (index := host_setting("pip_index")) and "index-url" not in own_pip_settings():
        trusted = f"trusted-host = {urlsplit(index).netloc}\n" if index.startswith("http:") else ""
        with (folder / "pip.conf").open("a") as settings:
            settings.write(f"[global]\nindex-url = {index}\n{trusted}")


def plan_addition(folder: Path, wanted: Wanted, *flags: str) -> Resolution:
    """What would be added to an environment that exists. Its frameworks stay as they are, if the requirements allow."""
    present = distributions.of(folder)
    wanted = replace(wanted, packages=[one for one in wanted.packages if not _is_checked_out(one, present)])
    if not wanted.packages:
        return Resolution(Request(()))
    # This list is still the caller's, so the shared venv's pins also hold when the caller goes on to `install`.
    wanted.constraints += standing.held_versions(folder)
    preview = partial(Uv(wanted).preview, python=folder / "bin/python", flags=flags)
    search = Fitting(wanted, standing.python_of(folder), preview, {name: one.version for name, one in present.items()})
    search.refuse_unfit_pins()
    return search.find()


def _is_checked_out(package: Package, present: Mapping[str, distributions.Distribution]) -> bool:
    """Whether it has been installed from that very repository and ref. uv would fetch it again each time."""
    found = re.fullmatch(
        r"git\+([a-z]+://(?:[^/]*@)?)([^@#]+)(?:@([^#]+))?(?:#.*?(?:subdirectory=([^&]+))?)?", package.place or ""
    )
    if not found:
        return False
    for origin in (one.origin for one in present.values() if "vcs_info" in one.origin):
        place = re.sub(r"^[a-z]+://([^/]*@)?", "", origin["url"])
        if (place, origin["vcs_info"].get("requested_revision"), origin.get("subdirectory")) == found.groups()[1:]:
            return True
    return False


def install(folder: Path, wanted: Wanted, resolution: Resolution) -> None:
    """Install a resolution's packages, set up the compilers, and then build the packages that need the others."""
    uv, python, request = Uv(wanted), f"--python={folder}/bin/python", resolution.request
    # The frameworks are fixed now, so that neither a later package nor a build can bring another.
    pins = [
        f"{name}=={version}"
        for name, version in resolution.versions.items()
        if version and name in (*TITLES, *TORCH_FAMILY)
    ]
    by_place = {one.name for one in request.packages if one.place}
    request = replace(
        request, constraints=(*request.constraints, *(one for one in pins if one.partition("==")[0] not in by_place))
    )
    # A folder with CUDA code may build without it, and without a word, if it finds no nvcc.
    with_cuda = tuple(one for one in request.packages if one.folder and _has_cuda_source(one.folder))
    early = [one for one in request.packages if one not in with_cuda]
    if with_cuda and resolution.versions.get("torch"):
        early += named(["torch"])
    request = replace(
        request, packages=tuple(early), late=(*request.late, *with_cuda), compiles=request.compiles or bool(with_cuda)
    )
    if request.packages:
        say(f"Installing {len(resolution.versions)} packages." if len(resolution.versions) > 1 else "Installing.")
        request, _ = uv.around_builds(
            request, lambda one: uv.run(one, "install", python, "--compile-bytecode") if one.packages else ""
        )
    variables = set_up_compilers(folder, may_fetch=request.compiles)
    if request.late:
        _build_late(folder, uv, request, variables)


def set_up_compilers(folder: Path, *, may_fetch: bool) -> dict[str, str]:
    """
    Give an environment the compilers that match its PyTorch, and return the variables for a build. Those that it has
    from conda-forge stay while they match.
    """
    variables, cuda = toolchain.recorded(folder), toolchain.cuda_of_torch(folder)
    if variables and "CUDA_HOME" in variables:
        present = toolchain.version_of(Path(variables["CUDA_HOME"], "bin/nvcc"))
        if present and cuda and present.split(".")[0] == cuda.split(".")[0] and (folder / ".cuda").exists():
            return toolchain.keep(folder, {**variables, **toolchain.architectures()})
    found = toolchain.choose(cuda, may_fetch=may_fetch) if cuda else None
    if cuda and may_fetch and not found:
        raise toolchain.lacking(cuda)
    return toolchain.install(folder, found)


def _build_late(folder: Path, uv: Uv, request: Request, variables: Mapping[str, str]) -> None:
    """
    Build the packages that were put off, against the environment's own PyTorch. uv's cache is not used, since it cannot
    tell such builds apart.
    """
    python, present = f"--python={folder}/bin/python", distributions.of(folder)
    pins = (
        *request.constraints,
        *filter(None, (one.as_constraint for one in uv.wanted.packages)),
        *(f"torch=={one.version}" for one in present.values() if one.name == "torch" and not one.origin),
    )
    tools = [one for one in _BUILD_TOOLS if named([one])[0].name not in present]
    if tools:
        Uv(replace(uv.wanted, is_exact=False)).run(Request(named(tools), request.constraints), "install", python)
    for package in request.late:
        say(f"Building {package}, which can take many minutes.")
        one = Request((package,), pins, request.torch_index)
        try:
            uv.run(
                one, "install", python, "--no-build-isolation", "--no-cache", variables=_for_build(folder, variables)
            )
        except Failure as failure:
            if "torch" not in present and "No module named 'torch'" in str(failure):
                raise Refusal(f"{package} needs PyTorch in order to build. Add torch to the requirements.") from None
            if "ModuleNotFoundError" not in str(failure):
                raise
            # It has a build system of its own, which only an isolated build installs.
            uv.run(one, "install", python, variables=_for_build(folder, variables))


def _for_build(folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables for a build, with the environment's programs and its nvcc first on PATH."""
    found, first = dict(variables), [f"{folder}/bin"]
    if "CUDA_HOME" in variables:
        first.append(f"{variables['CUDA_HOME']}/bin")
        found["FORCE_CUDA"] = "1"  # PyTorch's extensions then compile their kernels even while no card can be seen
    return {**found, "PATH": os.pathsep.join([*first, os.environ.get("PATH", os.defpath)])}

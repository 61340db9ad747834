"""Choose a PyTorch wheel. It brings its own CUDA and cuDNN, so only the cards and the driver matter."""

import re
from collections.abc import Sequence

from dlbox import catalog, versions
from dlbox.catalog import TorchRelease
from dlbox.plan import python
from dlbox.plan.cards import Cards
from dlbox.plan.request import Request, named, refuse_setting, unknown_release
from dlbox.plan.stack import Conflict, DriverChoice, FrameworkChoice
from dlbox.settings import Settings


def choose(request: Request, driver: DriverChoice, for_cuda: int | None = None) -> FrameworkChoice | None:
    """The newest that runs here. With `for_cuda`, a new one must be built for that major version of CUDA."""
    wanted = request.settings.torch
    if wanted is False:
        return None
    if installed := _installed(request, driver):
        return installed
    known = catalog.torch_releases(on_arm=request.cards.on_arm)
    if not (releases := named(known, wanted)):
        is_x86_only = named(catalog.torch_releases(), wanted)
        raise refuse_setting("torch", wanted, no_cuda_on_arm() if is_x86_only else unknown_release(known, wanted))
    problems, pinned = [], _build_of(request.settings.python_packages.get("torch", ()))
    for version, release in releases:
        builds = {cuda: sass for cuda, sass in release.builds.items() if cuda == pinned} or release.builds
        for cuda, sass in builds.items():
            objection = problem(request.cards, driver.branch, cuda, sass) or python.problem(request, release.python)
            if for_cuda not in (None, versions.major(cuda)):
                objection = "it is for another CUDA"
            if not objection:
                return _wheel(request, release, version, cuda)
            problems.append(f"Against {version} for CUDA {cuda}: {objection}.")
    raise Conflict(f"No PyTorch wheel fits. {problems[0]} Change dlbox_torch, or remove it.")


def for_project(cards: Cards, cuda: str, python: str, wanted: str | None) -> tuple[str, str]:
    """
    The version and the build's tag, such as cu126, for a project. The build has the same major version of CUDA as the
    project's toolkit, which compiles its extensions.
    """
    found = [
        (release.version, build)
        for release in catalog.torch_releases(on_arm=cards.on_arm)
        if versions.matches(release.version, versions.series(wanted) if wanted and "." in wanted else wanted)
        and versions.between(python, *release.python)
        for build, sass in sorted(release.builds.items(), key=lambda item: abs(float(item[0]) - float(cuda)))
        if versions.major(build) == versions.major(cuda) and not cards.code_problem(sass)
    ]
    if not found:
        raise Conflict(
            f"No PyTorch {wanted or 'wheel'} is built for CUDA {versions.major(cuda)}, Python {python} and these cards."
        )
    version, build = found[0]
    if wanted and wanted.count(".") > 1:
        version = wanted
    return version, tag_of(build)


def no_cuda_on_arm() -> str:
    return f"PyPI's PyTorch has no CUDA on Arm before {catalog.table('frameworks')['torch_on_arm']['first']}"


def limits(version: str) -> list[str]:
    """What an old release needs of other packages, and does not say."""
    found = [] if versions.between(version, "2.3", None) else ["numpy<2"]
    return found if versions.between(version, "2.2", None) else [*found, "setuptools<70"]


def tag_of(cuda: str) -> str:
    return f"cu{cuda.replace('.', '')}"


def _build_of(pins: Sequence[str]) -> str | None:
    """The CUDA version in the tag of PyTorch's pin."""
    tag = re.search(r"^torch==.*\+cu(\d+)(\d)$", "\n".join(pins), re.MULTILINE)
    return f"{tag[1]}.{tag[2]}" if tag else None


def index_of(settings: Settings, pins: Sequence[str]) -> str | None:
    return _index(settings, cuda) if (cuda := _build_of(pins)) else None


def _index(settings: Settings, cuda: str) -> str:
    return f"{settings.torch_mirror or catalog.table('frameworks')['torch_index']}/{tag_of(cuda)}"


def problem(cards: Cards, branch: int, cuda: str, sass: Sequence[int]) -> str | None:
    row = catalog.cuda_release(cuda)
    too_old = row is not None and branch < row.oldest_driver
    return cards.code_problem(sass) or (f"it needs a newer driver than {branch}" if too_old else None)


def _wheel(request: Request, release: TorchRelease, version: str, cuda: str) -> FrameworkChoice:
    is_default_build = cuda == next(iter(release.builds))
    index = None if is_default_build and not request.settings.torch_mirror else _index(request.settings, cuda)
    interpreter = python.choose(request, release.python)
    assert interpreter
    return FrameworkChoice(
        "torch",
        version,
        "wheel",
        *interpreter,
        requirements=(f"torch=={version}", *(limits(version) or ["numpy"])),
        cuda=cuda,
        index=index,
        is_default_build=is_default_build,
        reason=f"Its CUDA {cuda} wheel has code for every card and runs on this driver.",
    )


def _installed(request: Request, driver: DriverChoice) -> FrameworkChoice | None:
    venv, settings = request.machine.venvs.get("torch"), request.settings
    version = venv.packages.get("torch") if venv else None
    if not venv or not venv.python or not version:
        return None
    if not versions.matches(version, settings.torch) or not versions.matches(venv.python, settings.python):
        return None
    release = next(
        (
            row
            for row in catalog.torch_releases(on_arm=request.cards.on_arm)
            if versions.matches(version, versions.series(row.version))
        ),
        None,
    )
    cuda = _build_of([f"torch=={version}"]) or (next(iter(release.builds)) if release else None)
    if (
        release
        and cuda
        and cuda in release.builds
        and problem(request.cards, driver.branch, cuda, release.builds[cuda])
    ):
        return None
    return FrameworkChoice("torch", version, "wheel", venv.python, reason="It is installed and fits.", cuda=cuda)

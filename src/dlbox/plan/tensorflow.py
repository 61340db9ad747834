"""Choose a TensorFlow release, and whether it comes as a wheel or must be built."""

from dataclasses import dataclass, replace

from dlbox import catalog, versions
from dlbox.catalog import TensorflowRelease
from dlbox.plan import python
from dlbox.plan.request import Request, refuse_setting
from dlbox.plan.stack import Conflict, CudnnChoice, DriverChoice, FrameworkChoice, ToolkitChoice

# From this release, Bazel downloads the CUDA that it builds with.
_HERMETIC = "2.18"


@dataclass(frozen=True)
class Candidate:
    release: TensorflowRelease
    choice: FrameworkChoice

    @property
    def uses_system_cuda(self) -> bool:
        if self.choice.origin == "wheel":
            return not self.release.bundled
        return not versions.between(self.release.version, _HERMETIC, None)


def candidates(request: Request, origin: str) -> list[Candidate]:
    """Releases that suit the cards and the settings: the installed one, then newest first."""
    releases = _named(request)
    found = []
    for release in releases:
        last = (release.last_wheel_python if origin == "wheel" else None) or release.python[1]
        if not (interpreter := python.choose(request, (release.python[0], last))):
            continue
        problems = _wheel_problems(request, release)
        if origin == "wheel" and not problems:
            reason = "Its wheel has code for every card"
            if cudnn := _bundled_cudnn(request, release):
                reason += f", and its venv gets cuDNN {versions.series(cudnn)}"
            choice = FrameworkChoice("tensorflow", release.version, origin, *interpreter, reason=f"{reason}.")
            found.append(Candidate(release, replace(choice, requirements=_requirements(request, release))))
        elif origin == "source":
            why = "; ".join(problems) or f"it wants CUDA {release.cuda} and cuDNN {release.cudnn} from the system"
            choice = FrameworkChoice(
                "tensorflow", release.version, origin, *interpreter, reason=f"No wheel fits: {why}."
            )
            found.append(Candidate(release, choice))
    if origin == "source" and not found:
        problem = python.problem(request, releases[0].python)
        raise Conflict(f"TensorFlow {releases[0].version} cannot be installed: {problem}.")
    return [*(_installed(request) if origin == "wheel" else ()), *found]


def driver_problem(request: Request, candidate: Candidate, driver: DriverChoice) -> str | None:
    row = catalog.cuda_release(candidate.release.cuda)
    if row and driver.branch < row.oldest_driver:
        return f"it needs driver {row.oldest_driver} or newer, not {driver.branch}"
    if not candidate.uses_system_cuda and versions.major(request.cards.first_cuda) > versions.major(
        candidate.release.cuda
    ):
        return f"it uses CUDA {versions.major(candidate.release.cuda)}, and {request.cards.cuda_problem('0')}"
    return None


def system_problem(candidate: Candidate, toolkit: ToolkitChoice, cudnn: CudnnChoice | None) -> str | None:
    if not candidate.uses_system_cuda:
        return None
    release = candidate.release
    ahead = versions.major(toolkit.version) - versions.major(release.cuda)
    if candidate.choice.origin == "source":
        # Builds are known to work one major version past the tested one, and no further.
        if ahead not in (0, 1):
            return f"it was tested with CUDA {release.cuda}, too far from {toolkit.version}"
        if cudnn and versions.major(cudnn.version) - versions.major(release.cudnn) not in (0, 1):
            return f"it was tested with cuDNN {release.cudnn}, too far from {versions.series(cudnn.version)}"
        return None
    # Before CUDA 11 every minor version had library names of its own.
    last_cuda = release.cuda if versions.major(release.cuda) < 11 else str(versions.major(release.cuda))
    if ahead or (last_cuda == release.cuda and toolkit.version != release.cuda):
        return f"its wheel needs CUDA {last_cuda}, not {toolkit.version}"
    if cudnn and not versions.between(cudnn.version, release.cudnn, str(versions.major(release.cudnn))):
        return f"its wheel needs cuDNN {release.cudnn}, not {versions.series(cudnn.version)}"
    return None


def _named(request: Request) -> list[TensorflowRelease]:
    wanted, known = request.settings.tensorflow, catalog.tensorflow_releases()
    if not isinstance(wanted, str):
        return known
    named = [row for row in known if versions.matches(row.version, ".".join(wanted.split(".")[:2]))]
    if not named and versions.key(wanted) > versions.key(known[0].version) and "." in wanted:
        # Newer than the catalog: assume that it needs what the newest known release does.
        return [replace(known[0], version=wanted if wanted.count(".") > 1 else f"{wanted}.0")]
    if not named:
        nearest = next((row for row in known if versions.key(row.version) < versions.key(wanted)), known[-1])
        raise refuse_setting("tensorflow", wanted, f"dlbox knows no such release (the nearest is {nearest.version})")
    return [replace(row, version=wanted) for row in named] if wanted.count(".") > 1 else named


def _installed(request: Request) -> list[Candidate]:
    venv = request.machine.venvs.get("tensorflow")
    version = venv and (venv.packages.get("tensorflow") or venv.packages.get("tensorflow-gpu"))
    if not venv or not venv.python or not version:
        return []
    older = (
        row for row in catalog.tensorflow_releases() if versions.between(version, versions.series(row.version), None)
    )
    release = next(older, None)
    bundled = [found for name, found in venv.packages.items() if name.startswith("nvidia-cudnn-")]
    if (
        release is None
        or _wheel_problems(request, release)
        or not versions.matches(version, request.settings.tensorflow)
        or not versions.matches(venv.python, request.settings.python)
        or any(map(request.cards.cudnn_problem, bundled))
    ):
        return []
    choice = FrameworkChoice(
        "tensorflow", version, "wheel", venv.python, adopted=True, reason="It is installed and fits."
    )
    return [Candidate(release, choice)]


def _wheel_problems(request: Request, release: TensorflowRelease) -> list[str]:
    cards, problems = request.cards, []
    major = str(versions.major(release.cudnn))
    usable = [release.cudnn]
    if not release.bundled or release.last_cudnn:
        usable += [row.first for row in catalog.cudnn_ranges() if versions.between(row.first, release.cudnn, major)]
    if all(map(cards.cudnn_problem, usable)):
        wants = versions.series(release.cudnn).removesuffix(".0")
        problems.append(f"it wants cuDNN {wants}, and {cards.cudnn_problem(release.cudnn)}")
    if problem := cards.code_problem(release.sass):
        problems.append(problem)
    return problems


def _bundled_cudnn(request: Request, release: TensorflowRelease) -> str | None:
    if not release.last_cudnn:
        return release.cudnn if release.bundled else None
    published = catalog.cudnn_wheels(versions.major(release.cuda))
    fitting = [
        version
        for version in published
        if versions.between(version, release.cudnn, release.last_cudnn) and not request.cards.cudnn_problem(version)
    ]
    pinned = [version for version in fitting if versions.matches(version, request.settings.cudnn)]
    return (pinned or fitting)[-1]


def _requirements(request: Request, release: TensorflowRelease) -> tuple[str, ...]:
    requirements = [f"{release.distribution}{'[and-cuda]' if release.bundled else ''}=={release.version}"]
    if release.last_cudnn:
        # Left alone, the extra takes the newest cuDNN, which may have no code for these cards.
        requirements.append(f"nvidia-cudnn-cu{versions.major(release.cuda)}=={_bundled_cudnn(request, release)}")
    if not versions.between(release.version, "2.18", None):
        requirements.append("numpy<2")  # some of these do not say so themselves
    return tuple(requirements)

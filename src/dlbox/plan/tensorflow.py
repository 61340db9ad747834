"""Choose a TensorFlow release, and whether it comes as a wheel or must be built."""

from dataclasses import dataclass, replace

from dlbox import catalog, versions
from dlbox.catalog import TensorflowRelease
from dlbox.plan import build, given_wheel, presence, python
from dlbox.plan.cards import Cards
from dlbox.plan.request import Request, named, old_driver_problem, refuse_setting, unknown_release
from dlbox.plan.stack import Conflict, CudnnChoice, DriverChoice, FrameworkChoice, ToolkitChoice, WheelId
from dlbox.settings import Settings
from dlbox.settings.read import is_archive


@dataclass(frozen=True)
class Candidate:
    release: TensorflowRelease
    choice: FrameworkChoice

    @property
    def uses_system_cuda(self) -> bool:
        if self.choice.origin == "source":
            return not build.is_hermetic(self.release.version)
        return not self.release.bundled


def origins(request: Request) -> tuple[str, ...]:
    """Where TensorFlow may come from, best first."""
    settings = request.settings
    if settings.tensorflow_wheel:
        return ("given",)
    source = settings.tensorflow_source or ""
    if is_archive(source) and "://" in source and not settings.tensorflow_sha256:
        raise Conflict("dlbox_tensorflow_source is an archive to download, so dlbox_tensorflow_sha256 must be set.")
    if settings.tensorflow_patches or settings.tensorflow_ref:
        if settings.tensorflow_from == "wheel":
            raise refuse_setting("tensorflow_from", "a wheel", "patches and dlbox_tensorflow_ref need a build")
        return ("source",)
    return (settings.tensorflow_from,) if settings.tensorflow_from else ("wheel", "source")


def candidates(request: Request, origin: str) -> list[Candidate]:
    """Releases that suit the cards and the settings: the installed one, then newest first."""
    if origin == "given":
        return [_given(request)]
    releases, forced = _wanted_releases(request), origins(request) == (origin,)
    found, objections = [], []
    for release in releases:
        last = (release.last_wheel_python if origin == "wheel" else None) or release.python[1]
        interpreter = python.choose(request, (release.python[0], last))
        try:
            if not interpreter:
                raise Conflict(python.problem(request, (release.python[0], last)))
            reason, requirements = (_wheel if origin == "wheel" else _source)(request, release, forced)
        except Conflict as objection:
            objections.append(objection)
        else:
            choice = FrameworkChoice("tensorflow", release.version, origin, *interpreter, requirements, reason=reason)
            found.append(Candidate(release, choice))
    if not found and (forced or origin == "source"):
        raise Conflict(f"TensorFlow {releases[0].version} cannot be installed from {origin}: {objections[0]}.")
    if origin == "wheel":
        found.sort(key=lambda one: bool(request.cards.code_problem(one.release.sass)))
        return [*_installed(request, forced), *found]
    return _in_order_for_building(request, found)


def _in_order_for_building(request: Request, found: list[Candidate]) -> list[Candidate]:
    """
    Order the candidates from source. The series that is built and installed comes first, so that the host stays on it.
    Releases that nobody is known to have built whole come last.
    """
    venv = request.machine.venvs.get("tensorflow")
    is_built = venv and WheelId.parse(venv.built_wheel)
    present = versions.series(venv.packages.get("tensorflow", "0")) if venv and is_built else None
    proven = next(versions.series(row.version) for row in catalog.tensorflow_releases() if row.built_whole)

    def rank(one: Candidate) -> tuple[bool, bool]:
        series = versions.series(one.release.version)
        return series != present, not versions.between(series, None, proven)

    return sorted(found, key=rank)


def to_build(
    request: Request, fitting: list[Candidate], toolkit: ToolkitChoice, cudnn: CudnnChoice | None
) -> FrameworkChoice:
    """
    Choose the TensorFlow to build. That is the first candidate, unless it would take a new build and there is already a
    wheel of another patch or of a newer release.
    """
    best = fitting[0]
    newer = (one for one in fitting if versions.newer(one.release.version, best.release.version))
    for candidate in (best, *newer):
        for version in _patch_releases(request, candidate.release.version):
            release, choice = replace(candidate.release, version=version), replace(candidate.choice, version=version)
            choice = build.finish(request, release, choice, toolkit, cudnn)
            assert choice.build
            if presence.has_framework(request.machine, choice) or request.is_stored(choice.build.need):
                return choice
    return build.finish(request, best.release, best.choice, toolkit, cudnn)


def _patch_releases(request: Request, last: str) -> list[str]:
    """The releases of a series that the settings allow, the newest first."""
    earlier = (f"{versions.series(last)}.{patch}" for patch in range(versions.key(last).micro - 1, -1, -1))
    return [last, *(one for one in earlier if versions.matches(one, request.settings.tensorflow))]


def _given(request: Request) -> Candidate:
    """
    The wheel that dlbox_tensorflow_wheel names. Nothing tells which cuDNN it was compiled against, so its venv gets the
    newest that the cards can run.
    """
    release, choice = given_wheel.choose(request)
    if not _cudnn_fits(request.cards, release):
        raise Conflict(f"TensorFlow {choice.version} does not fit: {_wheel_problems(request.cards, release)[0]}.")
    companions = _companions(request.cards, replace(request.settings, cudnn=True), release)
    if not request.cards.cudnn_ceiling():
        companions = tuple(one for one in companions if not one.startswith("nvidia-cudnn"))
    return Candidate(release, replace(choice, requirements=companions))


def _wheel(request: Request, release: TensorflowRelease, forced: bool) -> tuple[str, tuple[str, ...]]:
    """The reason for taking a release's wheel, and its venv's requirements. Raises Conflict if it does not fit."""
    if problems := _wheel_problems(request.cards, release, forced):
        raise Conflict(problems[0])
    reason = "Its wheel has code for every card"
    if problem := request.cards.code_problem(release.sass):
        reason = f"dlbox_tensorflow_from asks for the wheel, though {problem}. It compiles PTX at each start"
        reason += ", and XLA, which Keras trains with, is reported to abort on such cards"
    elif release.every_kernel and request.cards.code_problem(release.every_kernel):
        reason = (
            "Its wheel runs on every card, but on Hopper the driver compiles many of its kernels at their first use"
        )
    if cudnn := _bundled_cudnn(request.cards, request.settings, release):
        reason += f", and its venv gets cuDNN {versions.series(cudnn)}"
    return f"{reason}.", _requirements(request.cards, request.settings, release)


def _requirements(cards: Cards, settings: Settings, release: TensorflowRelease) -> tuple[str, ...]:
    wheel = f"{release.distribution}{'[and-cuda]' if release.bundled else ''}=={release.version}"
    return wheel, *_companions(cards, settings, release)


def wheel_problem(cards: Cards, branch: int, release: TensorflowRelease) -> str | None:
    """Why a release's own wheel cannot run on these cards with that driver, if it cannot."""
    row = catalog.cuda_release(release.cuda)
    least = max(row.oldest_driver if row else 0, _ptx_driver(cards, release))
    too_old = old_driver_problem(branch, least)
    return cards.code_problem(release.sass) or next(iter(_wheel_problems(cards, release)), too_old)


def _ptx_driver(cards: Cards, release: TensorflowRelease) -> int:
    """The oldest driver that can compile a wheel's PTX, or 0 if these cards need none compiled."""
    compiles = release.every_kernel and cards.code_problem(release.every_kernel)
    return int(catalog.table("frameworks")["ptx_drivers"][release.ptx[0]]) if compiles else 0


def ptx_problem(cards: Cards, candidate: Candidate, branch: int) -> str | None:
    least = _ptx_driver(cards, candidate.release) if candidate.choice.origin == "wheel" else 0
    return (
        f"these cards must compile its PTX, which takes driver {least} or newer, not {branch}"
        if branch < least
        else None
    )


def _source(request: Request, release: TensorflowRelease, forced: bool) -> tuple[str, tuple[str, ...]]:
    """The reason for building a release, and its venv's requirements. Raises Conflict if it cannot be built."""
    hermetic = build.is_hermetic(release.version)
    if hermetic and not build.hermetic_options(request, release):
        raise Conflict(f"it builds with CUDA {release.cuda}, and {request.cards.cuda_problem(release.cuda)}")
    if versions.between(release.version, "2.18", "2.19") and not build.host_clang(request, release.version):
        raise Conflict(
            f"its CUDA cannot compile with the glibc and the Clang of {request.release.name}. Choose 2.20 or later"
        )
    if hermetic and not _cudnn_fits(request.cards, release):
        raise Conflict(_wheel_problems(request.cards, release)[0])
    why = "; ".join(_wheel_problems(request.cards, release))
    why = why or f"it wants CUDA {release.cuda} and cuDNN {release.cudnn} from the system"
    reason = "The settings ask for a build." if forced else f"No wheel fits: {why}."
    return reason, _companions(request.cards, request.settings, release)


def driver_problem(request: Request, candidate: Candidate, driver: DriverChoice) -> str | None:
    row = catalog.cuda_release(candidate.release.cuda)
    if row and (problem := old_driver_problem(driver.branch, row.oldest_driver)):
        return problem
    cuda = versions.major(candidate.release.cuda)
    if not candidate.uses_system_cuda and versions.major(request.cards.first_cuda) > cuda:
        return f"it uses CUDA {cuda}, and {request.cards.cuda_floor()}"
    return None


def system_problem(candidate: Candidate, toolkit: ToolkitChoice, cudnn: CudnnChoice | None) -> str | None:
    """Why a TensorFlow that uses the system's CUDA and cuDNN cannot use these, if it cannot."""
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


def _wanted_releases(request: Request) -> list[TensorflowRelease]:
    wanted, known = request.settings.tensorflow, catalog.tensorflow_releases()
    if not (releases := named(known, wanted)):
        raise refuse_setting("tensorflow", wanted, unknown_release(known, wanted))
    return [replace(row, version=version) for version, row in releases]


def _installed(request: Request, forced: bool) -> list[Candidate]:
    venv = request.machine.venvs.get("tensorflow")
    version = venv and (venv.packages.get("tensorflow") or venv.packages.get("tensorflow-gpu"))
    if not venv or not venv.python or not version or venv.built_wheel:
        return []
    older = (
        row for row in catalog.tensorflow_releases() if versions.between(version, versions.series(row.version), None)
    )
    release = next(older, None)
    bundled = [found for name, found in venv.packages.items() if name.startswith("nvidia-cudnn-")]
    if (
        release is None
        or _wheel_problems(request.cards, release, forced)
        or not versions.matches(version, request.settings.tensorflow)
        or not versions.matches(venv.python, request.settings.python)
        or any(map(request.cards.cudnn_problem, bundled))
    ):
        return []
    choice = FrameworkChoice("tensorflow", version, "wheel", venv.python, reason="It is installed and fits.")
    return [Candidate(release, choice)]


def _cudnn_fits(cards: Cards, release: TensorflowRelease) -> bool:
    """Whether the cards can run any cuDNN that this release accepts."""
    major, usable = str(versions.major(release.cudnn)), [release.cudnn]
    if not release.bundled or release.last_cudnn:
        usable += [row.first for row in catalog.cudnn_ranges() if versions.between(row.first, release.cudnn, major)]
    return not all(map(cards.cudnn_problem, usable))


def _wheel_problems(cards: Cards, release: TensorflowRelease, forced: bool = False) -> list[str]:
    """
    Why the cards cannot run a release's wheel. With `forced`, the settings ask for the wheel, and it may fall back on
    its PTX for a card that is newer than its code.
    """
    problems = []
    if not _cudnn_fits(cards, release):
        wants = versions.series(release.cudnn).removesuffix(".0")
        problems.append(f"it wants cuDNN {wants}, and {cards.cudnn_problem(release.cudnn)}")
    portable = forced and not (release.ptx and release.ptx[1].endswith("a"))
    newer = [sm for cc in cards.capabilities if portable and (sm := int(cc.replace(".", ""))) > max(release.sass)]
    if problem := cards.code_problem([*release.sass, *newer]):
        problems.append(problem)
    return problems


def _bundled_cudnn(cards: Cards, settings: Settings, release: TensorflowRelease) -> str | None:
    if not release.last_cudnn:
        return release.cudnn if release.bundled else None
    published = catalog.cudnn_wheels(versions.major(release.cuda))
    fitting = [
        version
        for version in published
        if versions.between(version, release.cudnn, release.last_cudnn) and not cards.cudnn_problem(version)
    ]
    pinned = [version for version in fitting if versions.matches(version, settings.cudnn)]
    return (pinned or fitting)[-1]


def _companions(cards: Cards, settings: Settings, release: TensorflowRelease) -> tuple[str, ...]:
    """The requirements that a venv gets besides TensorFlow itself."""
    requirements = []
    if release.last_cudnn:
        # Left alone, the extra takes the newest cuDNN, which may have no code for these cards.
        requirements.append(
            f"nvidia-cudnn-cu{versions.major(release.cuda)}=={_bundled_cudnn(cards, settings, release)}"
        )
    return (*requirements, numpy_limit(release))


def numpy_limit(release: TensorflowRelease) -> str:
    """A requirement that keeps out any NumPy with which the release does not import. Its own requirements do not."""
    # From 2.6, NumPy's issubdtype is a built-in, on which TensorFlow fails to set an attribute.
    return "numpy<2.6" if versions.between(release.version, "2.18", None) else "numpy<2"

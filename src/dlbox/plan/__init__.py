"""From a machine and its settings, choose one stack that works. Nothing here touches a host."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from packaging.utils import canonicalize_name

from dlbox import catalog, paths, versions
from dlbox.plan import cudnn, driver, driver_packages, extensions, jax, presence, systems, tensorflow, toolkit, torch
from dlbox.plan.cards import Cards
from dlbox.plan.offers import Offers, from_catalog
from dlbox.plan.request import Request
from dlbox.plan.stack import Conflict, CudnnChoice, DriverChoice, FrameworkChoice, Stack, ToolkitChoice, WheelId
from dlbox.plan.tensorflow import Candidate
from dlbox.records.libraries import Venv
from dlbox.records.machine import Machine
from dlbox.settings import Settings


def choose(
    machine: Machine,
    settings: Settings,
    offers: Callable[[], Offers] | None = None,
    digest: Callable[[str, str], str] = lambda key, path: path,
    is_stored: Callable[[WheelId], bool] = lambda need: False,
) -> Stack:
    """
    Return the best stack, or raise Conflict. With no `offers`, the catalog says what the OS usually has. `Request`
    describes `offers`, `digest` and `is_stored`.
    """
    release, remarks = systems.release_on(machine), list(_remarks(machine, settings))
    if machine.os.is_arm and not settings.tensorflow_wheel:
        settings = replace(settings, tensorflow=False)
    # A venv that lacks a pinned package is planned for as if it were not there.
    fitting = {
        name: one for name, one in machine.venvs.items() if _has_pins(one, settings.python_packages.get(name, ()))
    }
    request = Request(
        machine.edited(venvs=fitting),
        settings,
        release,
        Cards.of(machine, settings),
        cache(offers or (lambda: from_catalog(release, machine, settings))),
        digest,
        is_stored,
    )
    for key, wanted in (("cuda", settings.cuda_version), *(("cuda_extra", extra) for extra in settings.cuda_extra)):
        if wanted:
            toolkit.check_version(request, key, wanted)
    cudnn.check_settings(request)

    search = _Search(request)
    if settings.tensorflow is False:
        found = next(search.stacks(None), None)
    else:  # any stack with a wheel beats hours of compiling
        groups = (tensorflow.candidates(request, origin) for origin in tensorflow.origins(request))
        found = next((stack for group in groups if group for stack in search.stacks(group)), None)
    if found is None:
        raise search.conflict
    _refuse_while_a_source_is_down(request, found)
    chosen = {
        one.name: _with_pins(machine, one, settings.python_packages.get(one.name, ())) for one in found.frameworks
    }
    found = replace(found, reasons=(*remarks, *found.reasons))
    return replace(found, tensorflow=chosen.get("tensorflow"), torch=chosen.get("torch"), jax=chosen.get("jax"))


def _remarks(machine: Machine, settings: Settings) -> Iterator[str]:
    """The reasons that hold for any stack here. Raises Conflict if settings insist on a TensorFlow on Arm."""
    if (release := systems.release_on(machine)).like:
        yield (
            f"{release.name} is not in dlbox's catalog. It is planned for with Python {release.python}, glibc "
            f"{release.glibc} and gcc {release.gcc}, and is otherwise taken to be like {release.like}."
        )
    if machine.os.is_arm and settings.tensorflow and not settings.tensorflow_wheel:
        why = "PyPI's TensorFlow has no CUDA on Arm, and dlbox does not build one there"
        if isinstance(settings.tensorflow, str) or settings.tensorflow_from:
            raise Conflict(f"{why}. Set dlbox_tensorflow = False, or name a wheel in dlbox_tensorflow_wheel.")
        yield f"No TensorFlow: {why}."


def _refuse_while_a_source_is_down(request: Request, stack: Stack) -> None:
    """Refuse to choose a part while a source that might offer a better one is down, since it would stay for good."""
    machine, settings, present = request.machine, request.settings, driver_packages.installed(request.machine)
    lacking = presence.lacking(machine, stack)
    is_new_branch = stack.driver in lacking and not (present and present.branch == stack.driver.branch)
    has_choice_of_source = (
        (is_new_branch and not settings.driver_source)
        or (any(one in lacking and one.packages for one in stack.toolkits) and not settings.cuda_source)
        or (stack.cudnn in lacking and not (settings.cudnn_source or settings.cudnn_archive))
    )
    if has_choice_of_source and (silent := request.offers().silent):
        without = " To do without NVIDIA's repository, set dlbox_cuda_repo = False." if "nvidia" in silent else ""
        raise Conflict(
            f"{' '.join(silent.values())} A stack that is chosen without it would stay for good. "
            f"Run again when it answers.{without}"
        )


class _Search:
    """
    Tries the options for the driver, the toolkit, cuDNN and TensorFlow in that order, and backs up when a later part
    has none. It keeps the conflict of the attempt that got furthest, to report if no stack is found.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.conflict = Conflict("No stack fits.")
        self._depth = -1

    def _note(self, depth: int, conflict: Conflict) -> None:
        if depth > self._depth:
            self._depth, self.conflict = depth, conflict

    def stacks(self, candidates: list[Candidate] | None) -> Iterator[Stack]:
        """The stacks that fit, best first. `candidates` are the TensorFlows to try, or None to do without."""
        try:
            for chosen in driver.options(self.request):
                yield from self._with_driver(chosen, candidates)
        except Conflict as conflict:
            self._note(0, conflict)

    def _with_driver(self, chosen: DriverChoice, candidates: list[Candidate] | None) -> Iterator[Stack]:
        request = self.request
        if request.settings.cuda is False:
            reasons = (_driver_reason(chosen), "No CUDA, cuDNN or framework: dlbox_cuda is False.")
            yield Stack(request.cards.capabilities, chosen, None, (), None, None, None, None, reasons)
            return
        try:
            pytorch, jax_choice = torch.choose(request, chosen), jax.choose(request, chosen)
            extras = tuple(next(toolkit.options(request, chosen, extra)) for extra in request.settings.cuda_extra)
            favourite, exact = None, False
            if candidates:
                candidates = _passing(candidates, lambda one: tensorflow.driver_problem(request, one, chosen))
                # Give up this driver if it cannot compile the best candidate's PTX: a newer driver serves such a card
                # better than an older TensorFlow.
                _passing(candidates[:1], lambda one: tensorflow.ptx_problem(request.cards, one, chosen.branch))
                favourite = max(candidates[0].release.cuda, request.cards.first_cuda, key=versions.key)
                exact = candidates[0].uses_system_cuda
            for cuda in toolkit.options(request, chosen, request.settings.cuda_version, favourite, exact):
                for library, framework in self._with_toolkit(cuda, candidates):
                    others = tuple(extra for extra in extras if extra.version != cuda.version)
                    matched, more = extensions.with_nvcc(request, chosen, pytorch, (cuda, *others))
                    yield _stack(request, chosen, cuda, (*others, *more), library, framework, matched, jax_choice)
        except Conflict as conflict:
            self._note(1, conflict)

    def _with_toolkit(
        self, cuda: ToolkitChoice, candidates: list[Candidate] | None
    ) -> Iterator[tuple[CudnnChoice | None, FrameworkChoice | None]]:
        favourite = candidates[0].release.cudnn if candidates and candidates[0].uses_system_cuda else None
        try:
            for library in cudnn.options(self.request, cuda, favourite):
                yield from self._with_cudnn(cuda, library, candidates)
        except Conflict as conflict:
            self._note(2, conflict)

    def _with_cudnn(
        self, cuda: ToolkitChoice, library: CudnnChoice | None, candidates: list[Candidate] | None
    ) -> Iterator[tuple[CudnnChoice | None, FrameworkChoice | None]]:
        try:
            fitting = candidates and _passing(candidates, lambda one: tensorflow.system_problem(one, cuda, library))
            choice = fitting[0].choice if fitting else None
            if fitting and choice and choice.origin == "source":
                choice = tensorflow.to_build(self.request, fitting, cuda, library)
        except Conflict as conflict:
            self._note(3, conflict)
        else:
            yield library, choice


def _passing(candidates: list[Candidate], problem: Callable[[Candidate], str | None]) -> list[Candidate]:
    """The candidates that have no problem. If none is left, raise Conflict with the problem of the first."""
    if passing := [candidate for candidate in candidates if not problem(candidate)]:
        return passing
    raise Conflict(
        f"TensorFlow {candidates[0].choice.version} does not fit: {problem(candidates[0])}. "
        "Change dlbox_tensorflow, or set it to False."
    )


def _driver_reason(chosen: DriverChoice) -> str:
    return f"Driver {chosen.version}, {chosen.flavour}: {chosen.reason}"


def _stack(
    request: Request,
    chosen: DriverChoice,
    cuda: ToolkitChoice,
    extras: tuple[ToolkitChoice, ...],
    library: CudnnChoice | None,
    framework: FrameworkChoice | None,
    pytorch: FrameworkChoice | None,
    jax_choice: FrameworkChoice | None,
) -> Stack:
    compiler, compiler_reason = toolkit.compiler_of(request.release, cuda)
    reasons = [
        _driver_reason(chosen),
        *(f"CUDA {one.version}: {one.reason}" for one in (cuda, *extras)),
        f"Host compiler {compiler}: {compiler_reason}",
        f"cuDNN {versions.series(library.version)}: {library.reason}" if library else "No cuDNN: dlbox_cudnn is False.",
        *(
            f"{one.title} {one.version} on Python {one.python}: {one.reason}{_if_newer_than_known(one)}"
            for one in (framework, pytorch, jax_choice)
            if one
        ),
    ]
    if (chosen.packages or cuda.packages) and (missing := request.offers().missing):
        reasons.append(missing)
    if not request.release.deployable:
        reasons.append(
            f"{request.release.name} is past its end of life: dlbox plans for it, but will not deploy to it."
        )
    if cuda.path != paths.CUDA:  # a toolkit that is the folder /usr/local/cuda then gets its version's name
        extras = tuple(
            replace(one, found_in=f"{one.path}-{one.version}") if one.path == paths.CUDA else one for one in extras
        )
    capabilities = request.cards.capabilities
    return Stack(capabilities, chosen, cuda, extras, compiler, library, framework, pytorch, tuple(reasons), jax_choice)


def _if_newer_than_known(choice: FrameworkChoice) -> str:
    """A sentence for a release that is newer than the catalog's row for it, or nothing."""
    known = [row["version"] for row in catalog.table("frameworks")[choice.name]]
    like = next((one for one in known if versions.between(choice.version, versions.series(one), None)), choice.version)
    if versions.key(choice.version) <= versions.key(like):
        return ""
    return f" It is newer than dlbox's catalog, and is taken to be like {like} until the benchmark has tried it."


def _has_pins(venv: Venv, pins: Sequence[str]) -> bool:
    have = {canonicalize_name(name): version for name, version in venv.packages.items()}
    return all(have.get(canonicalize_name(pin.partition("==")[0])) == pin.partition("==")[2] for pin in pins)


def _with_pins(machine: Machine, choice: FrameworkChoice, pins: Sequence[str]) -> FrameworkChoice:
    """Add dlbox_python_packages to a framework that is to be installed, and name the venv that it must replace."""
    venv = machine.venvs.get(choice.name)
    is_own_wheel = choice.build or choice.given
    if not (choice.requirements or is_own_wheel):
        return choice
    # `presence.has_framework` checks which built or given wheel a venv holds, so here only a missing pin rules it out.
    if venv and is_own_wheel and _has_pins(venv, pins):
        venv = None
    # A pin replaces dlbox's own choice of a companion, such as cuDNN.
    pinned = {canonicalize_name(pin.partition("==")[0]) for pin in pins} - {choice.name}
    own = (one for one in choice.requirements if one.partition("==")[0] not in pinned)
    return replace(choice, requirements=(*own, *pins), unfit_venv=venv.path if venv else None)

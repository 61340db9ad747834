"""Choose a JAX release and its CUDA plugin. Its wheels bring their own CUDA and cuDNN."""

from dataclasses import dataclass

from dlbox import catalog, versions
from dlbox.plan import python
from dlbox.plan.cards import Cards
from dlbox.plan.request import Request, named, old_driver_problem, refuse_setting, unknown_release
from dlbox.plan.stack import Conflict, DriverChoice, FrameworkChoice


@dataclass(frozen=True)
class Pick:
    """A release of JAX, the major version of CUDA of its plugin, and the cuDNN to install with it."""

    version: str
    cuda: int
    cudnn: str

    @property
    def requirements(self) -> tuple[str, ...]:
        # Left alone, the extra takes the newest cuDNN, which may have no code for these cards.
        return f"jax[cuda{self.cuda}]=={self.version}", f"nvidia-cudnn-cu{self.cuda}=={self.cudnn}"


def choose(request: Request, driver: DriverChoice) -> FrameworkChoice | None:
    wanted = request.settings.jax
    if wanted is False:
        return None
    if installed := _installed(request, driver):
        return installed
    if not (releases := _releases(wanted)):
        raise refuse_setting("jax", wanted, unknown_release(catalog.jax_releases(), wanted))
    options = [(version, row, python.choose(request, _pythons(version, row))) for version, row in releases]
    problems = []
    # A release for a Python that the host has comes before a newer one for a Python that must be fetched.
    for version, row, interpreter in sorted(options, key=lambda option: not (option[2] and option[2][1])):
        pick = pick_for(request.cards, driver.branch, version, row)
        if interpreter and isinstance(pick, Pick):
            reason = f"Its CUDA {pick.cuda} plugin runs on every card and on this driver, with cuDNN "
            reason += f"{versions.series(pick.cudnn)}."
            return FrameworkChoice("jax", version, "wheel", *interpreter, pick.requirements, reason=reason)
        problems.append(
            pick if interpreter else f"Against {version}: {python.problem(request, _pythons(version, row))}."
        )
    raise Conflict(f"No JAX wheel fits. {problems[0]}")


def fitting(cards: Cards, branch: int, python_version: str, wanted: str | bool | None = None) -> Pick:
    """The newest that suits a given Python."""
    if not (releases := _releases(wanted)):
        raise Conflict(f"JAX {wanted} is asked for, but {unknown_release(catalog.jax_releases(), wanted)}.")
    picks = [pick_for(cards, branch, *one) for one in releases if versions.between(python_version, *_pythons(*one))]
    if found := next((pick for pick in picks if isinstance(pick, Pick)), None):
        return found
    raise Conflict(f"No JAX wheel fits. {picks[0] if picks else f'None is for Python {python_version}.'}")


def _releases(wanted: str | bool | None) -> list[tuple[str, catalog.JaxRelease]]:
    oldest = catalog.table("frameworks")["jax_oldest"]
    return [one for one in named(catalog.jax_releases(), wanted) if versions.between(one[0], oldest, None)]


def _pythons(version: str, row: catalog.JaxRelease) -> tuple[str, str]:
    """The oldest and the newest Python that a version has wheels for. The newest may join partway through a series."""
    first, last = row.python
    if not versions.between(version, catalog.table("frameworks")["jax_python_from"].get(last), None):
        last = f"3.{versions.key(last).minor - 1}"
    return first, last


def pick_for(cards: Cards, branch: int, version: str, row: catalog.JaxRelease) -> Pick | str:
    """The newest plugin that fits, or why the oldest does not."""
    for cuda, least in sorted(row.cudnn.items(), reverse=True):
        if int(cuda) > 12 and not versions.between(version, catalog.table("frameworks")["jax_cuda13_from"], None):
            continue
        cudnn = [one for one in catalog.cudnn_wheels(int(cuda)) if versions.between(one, least, None)]
        cudnn = [one for one in cudnn if not cards.cudnn_problem(one)]
        if not (problem := plugin_problem(cards, branch, int(cuda))) and cudnn:
            return Pick(version, int(cuda), cudnn[-1])
    return f"Against {version} for CUDA {cuda}: {problem or cards.cudnn_problem(least)}."


def plugin_problem(cards: Cards, branch: int, cuda: int) -> str | None:
    least = catalog.table("frameworks")["jax_capability"][str(cuda)]
    for gpu, row in cards.all:
        if not versions.between(row.cc, least, None):
            return f"it needs compute capability {least} or more, and the {gpu} has {row.cc}"
        if cuda < versions.major(row.first_cuda):
            return f"the {gpu} needs CUDA {row.first_cuda} or newer"
        if cuda == 12 and versions.major(row.cc) in (10, 11):
            return f"CUDA 12's cuBLAS can corrupt data on the {gpu}"
    return old_driver_problem(branch, catalog.table("cuda")["driver_floors"][str(cuda)])


def _installed(request: Request, driver: DriverChoice) -> FrameworkChoice | None:
    venv, settings, cards = request.machine.venvs.get("jax"), request.settings, request.cards
    version = venv.packages.get("jax") if venv else None
    if not venv or not venv.python or not version:
        return None
    plugins = [cuda for cuda in (12, 13) if f"jax-cuda{cuda}-plugin" in venv.packages]
    fits = plugins and not any(plugin_problem(cards, driver.branch, cuda) for cuda in plugins)
    fits = fits and not any(
        cards.cudnn_problem(one) for name, one in venv.packages.items() if "nvidia-cudnn-cu" in name
    )
    if fits and versions.matches(version, settings.jax) and versions.matches(venv.python, settings.python):
        return FrameworkChoice("jax", version, "wheel", venv.python, reason="It is installed and fits.")
    return None

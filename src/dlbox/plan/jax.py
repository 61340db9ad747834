"""Choose a JAX release and its CUDA plugin. Its wheels bring their own CUDA and cuDNN."""

from dataclasses import dataclass

from dlbox import catalog, versions
from dlbox.plan import python
from dlbox.plan.cards import Cards
from dlbox.plan.request import Request, refuse_setting
from dlbox.plan.stack import Conflict, DriverChoice, FrameworkChoice


@dataclass(frozen=True)
class Pick:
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
    usable = [(row, found) for row in _named(wanted) if (found := python.choose(request, row.python))]
    if not usable:
        raise Conflict(f"No JAX wheel fits: {python.problem(request, _named(wanted)[0].python)}.")
    # A release for a Python that the host has comes before a newer one for a Python that must be fetched.
    _, interpreter = next((pair for pair in usable if pair[1][1]), usable[0])
    pick = fitting(request.cards, driver.branch, interpreter[0], wanted)
    reason = (
        f"Its CUDA {pick.cuda} plugin runs on every card and on this driver, with cuDNN {versions.series(pick.cudnn)}."
    )
    return FrameworkChoice("jax", pick.version, "wheel", *interpreter, pick.requirements, reason=reason)


def fitting(cards: Cards, branch: int, python_version: str, wanted: str | bool | None = None) -> Pick:
    """The newest that suits a given Python."""
    problems = []
    for row in (row for row in _named(wanted) if versions.between(python_version, *row.python)):
        version = wanted if isinstance(wanted, str) and wanted.count(".") > 1 else row.version
        for cuda, least in sorted(row.cudnn.items(), reverse=True):
            if int(cuda) > 12 and not versions.between(version, catalog.table("frameworks")["jax_cuda13_from"], None):
                continue
            cudnn = [one for one in catalog.cudnn_wheels(int(cuda)) if versions.between(one, least, None)]
            cudnn = [one for one in cudnn if not cards.cudnn_problem(one)]
            if not (problem := plugin_problem(cards, branch, int(cuda))) and cudnn:
                return Pick(version, int(cuda), cudnn[-1])
            problems.append(f"Against {version} for CUDA {cuda}: {problem or cards.cudnn_problem(least)}.")
    raise Conflict(f"No JAX wheel fits. {problems[-1] if problems else f'None is for Python {python_version}.'}")


def plugin_problem(cards: Cards, branch: int, cuda: int) -> str | None:
    least = catalog.table("frameworks")["jax_capability"][str(cuda)]
    for gpu, row in cards.all:
        if not versions.between(row.cc, least, None):
            return f"it needs compute capability {least} or more, and the {gpu} has {row.cc}"
        if cuda < versions.major(row.first_cuda):
            return f"the {gpu} needs CUDA {row.first_cuda} or newer"
        if cuda == 12 and versions.major(row.cc) in (10, 11):
            return f"CUDA 12's cuBLAS can corrupt data on the {gpu}"
    floor = catalog.table("cuda")["driver_floors"][str(cuda)]
    return f"it needs driver {floor} or newer, not {branch}" if branch < floor else None


def _named(wanted: str | bool | None) -> list[catalog.JaxRelease]:
    known = catalog.jax_releases()
    series = ".".join(wanted.split(".")[:2]) if isinstance(wanted, str) else None
    named = [row for row in known if versions.matches(row.version, series)]
    if named and not versions.is_unknown_patch(str(wanted), [row.version for row in known]):
        return named
    nearest = versions.nearest(str(wanted), (row.version for row in known))
    raise refuse_setting("jax", wanted, f"dlbox knows no such release (the nearest is {nearest})")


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

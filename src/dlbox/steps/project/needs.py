"""A project's requirements, and its own CUDA and cuDNN."""

from collections.abc import Iterator

from dlbox import catalog, settings, versions
from dlbox.errors import HostError
from dlbox.plan.cards import Cards
from dlbox.remote.script import Script
from dlbox.steps import apt
from dlbox.steps import toolkit as toolkit_step
from dlbox.steps.context import Declared
from dlbox.steps.project.place import ProjectPlace
from dlbox.unknown import required


def require(
    place: ProjectPlace, disk_gb: float, memory_gb: float, architecture: str | None, gpus: tuple[str, str] | None
) -> list[Declared]:
    machine, problems = place.host.machine, []
    if architecture and architecture.lower().replace("x86_64", "amd64").replace("aarch64", "arm64") != machine.os.arch:
        problems.append(f"{architecture}, and this is {machine.os.arch}")
    # Some of what is fitted is the firmware's and the kernel's.
    if (have := machine.cpu.memory_gb) and have < 0.95 * memory_gb:
        problems.append(f"{memory_gb:g} GB of memory, and there is {have:.0f} GB")
    if gpus:
        first, last = (_generation(name) for name in gpus)
        if not any(versions.between(gpu.compute_capability or "0", first[0], last[-1]) for gpu in machine.cards):
            problems.append(
                f"a GPU from {gpus[0]} to {gpus[1]}, and has {', '.join(map(str, machine.cards)) or 'none'}"
            )
    # Once it is set up, the project's own size must not refuse the next run.
    if disk_gb and (free := _free_gb(place)) < disk_gb and not place.exists(place.state):
        problems.append(f"{disk_gb:g} GB of disk for {place.root}, and there is {free:.1f} GB")
    if problems:
        raise HostError(f"The project needs {'; '.join(problems)}.")
    if place.cuda:
        _ = place.toolkit  # one that cannot be had is refused now
    return []


def _generation(name: str) -> list[str]:
    """The compute capabilities of a generation of GPU, such as Ampere."""
    found = [row.cc for row in catalog.capabilities() if row.architecture.lower() == name.strip().lower()]
    if not found:
        known = ", ".join(dict.fromkeys(row.architecture for row in catalog.capabilities()))
        raise HostError(f"{name!r} is not a generation of GPU. Choose from: {known}.")
    return found


def _free_gb(place: ProjectPlace) -> float:
    return required(place.host.lookups.free_bytes(place.root)) / 1e9


def toolkit(place: ProjectPlace, cudnn: str | None) -> Iterator[Declared]:
    choice = place.toolkit
    yield from toolkit_step.install(place.host, place.stack, choice, place.host.machine.cuda.default)
    if cudnn:
        yield from _cudnn(place, versions.major(choice.version), str(settings.value("cudnn", cudnn)))


def _cudnn(place: ProjectPlace, cuda: int, wanted: str) -> Iterator[Declared]:
    """Install cuDNN from NVIDIA's wheel into the project's own folder. The debs for two CUDAs would conflict."""
    cards = Cards.of(place.host.machine, place.host.settings)
    usable = [version for version in catalog.cudnn_wheels(cuda) if not cards.cudnn_problem(version)]
    fitting = [version for version in usable if versions.matches(version, wanted)]
    if not fitting:
        near = f" The nearest is {versions.nearest(wanted, usable)}." if usable else ""
        raise HostError(f"No cuDNN {wanted} for CUDA {cuda} runs on these cards.{near}")
    yield from apt.require(place.host, "python3-venv")
    description = f"install cuDNN {fitting[-1]} for the project"
    script = Script("project/cudnn", *fitting, home=f"{place.state}/cudnn", cuda=cuda)
    yield place.ensure(description, script, needs_uv=True)

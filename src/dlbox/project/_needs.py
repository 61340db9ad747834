"""A project's requirements, and its own CUDA and cuDNN."""

from collections.abc import Iterator
from shlex import quote

from dlbox import catalog, versions
from dlbox.deploys import _packages, _toolkit
from dlbox.deploys._converge import require_space
from dlbox.facts.base import integer
from dlbox.facts.system import free_kib
from dlbox.operations.shell import Change, HostError
from dlbox.plan.cards import Cards
from dlbox.project._place import Place


def require(
    place: Place, disk_gb: float, memory_gb: float, architecture: str | None, gpus: tuple[str, str] | None
) -> list[Change]:
    machine, problems = place.session.machine, []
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
    if disk_gb and (free := _free_gb(place)) < disk_gb and not place.ask(f"[ -d {quote(place.state)} ]; echo begun"):
        problems.append(f"{disk_gb:g} GB of disk for {place.root}, and there is {free:.1f} GB")
    if problems:
        raise HostError(f"The project needs {'; '.join(problems)}.")
    if place.cuda:
        _ = place.toolkit  # one that cannot be had is refused now
    return []


def _generation(name: str) -> list[str]:
    found = [row.cc for row in catalog.capabilities() if row.architecture.lower() == name.strip().lower()]
    if not found:
        known = ", ".join(dict.fromkeys(row.architecture for row in catalog.capabilities()))
        raise HostError(f"{name!r} is not a generation of GPU. Choose from: {known}.")
    return found


def _free_gb(place: Place) -> float:
    return (integer(place.session.shell.answer(free_kib(place.root))) or 0) * 1024 / 1e9


def toolkit(place: Place, cudnn: str | None) -> Iterator[Change]:
    session, choice = place.session, place.toolkit
    if choice.install:
        require_space(session, place.stack, ["toolkit"])
    yield from _toolkit.install(session, place.stack, choice)
    if cudnn:
        yield from _cudnn(place, versions.major(choice.version), cudnn)


def _cudnn(place: Place, cuda: int, wanted: str) -> Iterator[Change]:
    """From NVIDIA's wheel, into a folder of the project's own: the debs of two CUDAs cannot be installed together."""
    session, home = place.session, quote(f"{place.state}/cudnn")
    cards = Cards(session.machine.cards, session.settings)
    usable = [version for version in catalog.cudnn_wheels(cuda) if not cards.cudnn_problem(version)]
    fitting = [version for version in usable if versions.matches(version, wanted)]
    if not fitting:
        near = f" The nearest is {versions.nearest(wanted, usable)}." if usable else ""
        raise HostError(f"No cuDNN {wanted} for CUDA {cuda} runs on these cards.{near}")
    held = " || ".join(f"[ -e {home}/nvidia_cudnn_cu{cuda}-{version}.dist-info ]" for version in fitting)
    yield from _packages.require(session, session.stack, "python3-venv")
    yield from place.ensure(
        f"install cuDNN {fitting[-1]} for the project",
        f"{held}\n[ -e {home}/lib64/libcudnn.so ]",
        f"""
rm -rf {home}.new
{session.uv.binary} pip install -p /usr/bin/python3 --no-deps --target {home}.new nvidia-cudnn-cu{cuda}=={fitting[-1]}
cd {home}.new; mv nvidia/cudnn/include nvidia/cudnn/lib .; ln -s lib lib64
for file in lib/*.so.*; do ln -sf "${{file#lib/}}" "${{file%.so.*}}.so"; done
cd; rm -rf {home}; mv {home}.new {home}
""",
        as_root=f"({session.uv.setup()})\n",
    )

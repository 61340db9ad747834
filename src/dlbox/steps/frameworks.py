"""TensorFlow, PyTorch and JAX, each in a venv of its own, since their cuDNN wheels overwrite each other."""

from collections.abc import Iterator

from dlbox import catalog, paths, programs, versions
from dlbox.checks.blockers import VENV_MB
from dlbox.checks.libraries import lost_packages
from dlbox.errors import HostError, Unhealthy
from dlbox.plan import presence
from dlbox.plan.stack import Build, FrameworkChoice, GivenWheel, Stack
from dlbox.records.reads import Reads
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Later, Link, Source, Tree
from dlbox.steps import apt, fetching, venvs
from dlbox.steps.context import Context, Declared, Note, Obstacle, PutOff, Step, gpu_step, refuse_on

_CUSOLVER_LINK = "site-packages/nvidia/cublas/lib/libcusolver.so.11"
_READS = Reads(
    files=tuple(map(paths.launcher, catalog.FRAMEWORKS)),
    links=(f"{paths.VENVS}/tensorflow-*/lib/python3*/{_CUSOLVER_LINK}",),
)


def _from_wheels(host: Context, stack: Stack) -> Iterator[Declared]:
    for choice in stack.frameworks:
        if choice.build:
            continue
        if choice.name != "tensorflow":
            yield from venvs.compilers(host, choice.python)
        if not presence.has_framework(host.machine, choice):
            yield from venvs.before_replacing(host, choice)
            yield from _require_sources(host, choice)
            yield from apt.require(host, "python3-venv")
            yield _given_wheel(host, stack, choice, choice.given) if choice.given else _from_index(host, choice)
        yield from _after_install(host, choice)


def _after_install(host: Context, choice: FrameworkChoice) -> Iterator[Declared]:
    yield from _cusolver(host, choice)
    yield from venvs.guard(host, choice)
    yield venvs.launcher(choice)


def _require_sources(host: Context, choice: FrameworkChoice) -> list[Obstacle]:
    """Object if the host cannot fetch the framework, unless it has kept an old venv that can be taken again."""
    obstacles = list(fetching.require_package(host, "pip"))
    if choice.index:
        page = f"{choice.index}/{choice.name}/"
        obstacles += fetching.require_url(host, page, "dlbox_torch_mirror", may_lack=choice.is_default_build)
    if choice.given and "://" in choice.given.location:
        obstacles += fetching.require_url(host, choice.given.location, "dlbox_tensorflow_wheel")
    return [] if obstacles and venvs.is_kept(host, choice) else obstacles


def _from_index(host: Context, choice: FrameworkChoice) -> Tree:
    description = f"install {choice.title} {choice.version} on Python {choice.python}"
    script = venvs.make(host, choice, choice.requirements)
    return Tree(description, venvs.link(choice), script, megabytes=VENV_MB, is_from_index=True)


def _given_wheel(host: Context, stack: Stack, choice: FrameworkChoice, given: GivenWheel) -> Tree:
    """
    Install the wheel of dlbox_tensorflow_wheel. It is examined before gigabytes are installed for it: a file on the
    controller there, and a download on the host.
    """
    wheel = f"{paths.WHEELS}/{given.name}/{given.file}"
    install = venvs.make(host, choice, *venvs.for_own_wheel(choice, wheel, stack.capabilities))
    way_out = "Name one that is whole and has code for every card, or remove that setting to have one chosen or built."
    if "://" in given.location:
        source = Source(given.location, given.sha256)
        examine = Script("change/check-wheel", *given.capabilities, gpu_code=programs.source("gpu_code"), wheel=wheel)
        install = in_turn(examine, install)
    else:
        path = host.lookups.controller_file("tensorflow_wheel", given.location)
        if problem := host.lookups.wheel_problem(given, path):
            raise HostError(f"dlbox_tensorflow_wheel names {path}, but {problem} {way_out}")
        source = Source(path, given.sha256)
    return Tree(
        f"install {given.file} on Python {choice.python}",
        venvs.link(choice),
        Script("change/with-wheel", wheel=wheel, script=install),
        source=source,
        is_from_index=True,
        megabytes=VENV_MB,
        advice=f"The installed TensorFlow is untouched. dlbox_tensorflow_wheel names this wheel. {way_out}",
    )


def _cusolver(host: Context, choice: FrameworkChoice) -> Iterator[Declared]:
    """
    Link cuSOLVER into cuBLAS's folder, for the TensorFlow release that does not look in cuSOLVER's own and would train
    on the CPU.
    """
    rows = catalog.tensorflow_releases() if choice.name == "tensorflow" else ()
    if any(row.misses_cusolver and versions.matches(choice.version, versions.series(row.version)) for row in rows):
        description, venv = "let TensorFlow find its cuSOLVER", host.machine.venvs.get(choice.name)
        if not venv or not presence.has_framework(host.machine, choice):
            yield Later(description)
        elif "nvidia-cusolver-cu12" in venv.packages:
            link = f"{venv.path}/lib/python{venv.python}/{_CUSOLVER_LINK}"
            yield Link(link, "../../cusolver/lib/libcusolver.so.11", description)


def _from_build(host: Context, stack: Stack) -> Iterator[Declared]:
    if (choice := stack.tensorflow) and choice.build:
        if not presence.has_framework(host.machine, choice):
            if not (host.lookups.stored_wheel(choice.build.need) or host.lookups.election(choice.build.need).awaited):
                yield PutOff("TensorFlow's build goes on by itself. Run again when it has finished, to install it.")
                return
            yield from venvs.before_replacing(host, choice)
            yield from _require_sources(host, choice)
            yield from _built_wheel(host, choice, choice.build)
        yield from _after_install(host, choice)


def _built_wheel(host: Context, choice: FrameworkChoice, build: Build) -> Iterator[Declared]:
    description = f"install the built TensorFlow {choice.version} on Python {choice.python}"
    stored = host.lookups.stored_wheel(build.need)
    yield from apt.require(host, "python3-venv")
    if not stored:
        yield Later(description, "No wheel was built. The installed TensorFlow is untouched.")
        return
    wheel = f"{paths.WHEELS}/{stored.id.name}/{stored.path.name}"
    requirements, check = venvs.for_own_wheel(choice, wheel, build.need.capabilities, mostly=stored.native)
    yield Tree(
        description,
        venvs.link(choice),
        Script("change/with-wheel", wheel=wheel, script=venvs.make(host, choice, requirements, check)),
        source=Source(stored.path, stored.sha256),
        is_from_index=True,
        megabytes=VENV_MB,
        advice=f"If the wheel is at fault, delete {stored.path.parent} on the controller to have it built again.",
    )


def _require_carried(host: Context) -> list[Note]:
    """Fail the host if a package that someone had added to an old venv is missing from the new one."""
    refuse_on(lost_packages(host.machine), Unhealthy)
    return []


FROM_WHEELS = gpu_step("frameworks", "frameworks", _from_wheels, reads=_READS, installs=("frameworks",))
FROM_BUILD = gpu_step("frameworks", "frameworks", _from_build, reads=_READS)
# It ends the playbook `frameworks`. In `dl_box`, `overall.RESULT` reports the same.
RESULT = Step("frameworks", "frameworks", lambda _: (), judge=_require_carried)

"""A project's Python environment, and what is installed in it. dlbox-venv does the work, as the project's owner."""

import re
from collections.abc import Iterator, Sequence

from dlbox import paths, settings, versions
from dlbox.errors import HostError
from dlbox.plan import jax as jax_plan
from dlbox.plan import torch as torch_plan
from dlbox.plan.cards import Cards
from dlbox.remote.script import Script, login_apart
from dlbox.resources import Action, Later, Resource
from dlbox.steps import installers, user_command, venvs
from dlbox.steps.context import Declared
from dlbox.steps.project.place import ProjectPlace
from dlbox.text import without_passwords

_GIT_URL = r"(?<=git\+)https?://\S+"
# With no driver yet, only the cards can rule a build out.
_ANY_DRIVER = 9999


def _dlbox_venv(place: ProjectPlace, script: Script) -> Script:
    """A script that can call `dlbox_venv`. The program travels with it, since a project needs no dl_box before it."""
    host, library = place.host, place.host.machine.driver.library
    branch = versions.major(library) if library and not host.expects("driver") else _ANY_DRIVER
    return Script(
        "project/with-dlbox-venv",
        state=place.state,
        program=user_command.program(host, branch),
        channel=host.settings.conda_channel,
        torch_mirror=host.settings.torch_mirror,
        script=script,
    )


def _ensure(place: ProjectPlace, description: str, script: Script) -> Action:
    return place.ensure(description, script, around=lambda one: _dlbox_venv(place, one))


def _tools(place: ProjectPlace) -> Iterator[Declared]:
    yield installers.libraries(place.host)
    yield from installers.uv(place.host)


def venv(place: ProjectPlace, wanted: str) -> Iterator[Declared]:
    python = settings.value("python", wanted)
    yield from _tools(place)
    if python not in place.host.machine.pythons:
        yield from installers.if_fetchable(place.host, "micromamba")
    script = Script("project/environment", env=place.env, python=python, is_conda=False)
    yield _ensure(place, f"make a venv with Python {python}", script)


def conda(place: ProjectPlace, wanted: str, packages: Sequence[str]) -> Iterator[Declared]:
    python = settings.value("python", wanted)
    yield from (*_tools(place), *installers.micromamba(place.host))
    script = Script("project/environment", env=place.env, python=python, is_conda=True)
    yield (made := _ensure(place, f"make a conda environment with Python {python}", script))
    if packages:
        install = Script("project/conda", *packages, program=installers.PLACES["micromamba"], env=place.env)
        yield _after(made, _ensure(place, f"install {' '.join(packages)} from conda-forge", install))


def _after(environment: Action, install: Action) -> Resource:
    """The install, or a `Later` while the environment is still to be made, since it cannot be asked what it holds."""
    return Later(install.description) if environment.due else install


def pip(place: ProjectPlace, packages: Sequence[str], requirements: Sequence[str]) -> Iterator[Declared]:
    description = f"install {' '.join([*packages, *requirements])} in the project's environment"
    # Logins are passed apart, since uv would hand a git URL to git on its command line, where anyone can read it.
    private = [url for one in packages for url in re.findall(_GIT_URL, one) if url != without_passwords(url)]
    lines = [re.sub(_GIT_URL, lambda found: login_apart(found[0])["url"], one) for one in packages]
    lines += [f"-r {place.path(one)}" for one in requirements]
    logins = "".join("{server}\n{user}\n{password}\n".format(**login_apart(url)) for url in private)
    script = Script("project/pip", root=place.root, env=place.env, lines="\n".join(lines), logins=logins)
    yield from _tools(place)
    is_ready = {paths.TOOL_LIBRARIES, installers.PLACES["uv"]} <= place.host.machine.links.keys()
    yield _ensure(place, description, script) if is_ready else Later(description)


def torch(
    place: ProjectPlace, wanted_python: str | None, version: str | None, companions: Sequence[str]
) -> Iterator[Declared]:
    if wanted_python is None:
        raise HostError("Call the project's conda() or venv() before its torch().")
    python, cards = settings.value("python", wanted_python), Cards.of(place.host.machine, place.host.settings)
    release, tag = torch_plan.for_project(cards, place.toolkit.version, python, settings.value("torch", version))
    yield from venvs.compilers(place.host, python)
    yield from pip(place, [f"torch=={release}+{tag}", *companions], ())


def jax(
    place: ProjectPlace, wanted_python: str | None, version: str | None, companions: Sequence[str]
) -> Iterator[Declared]:
    if wanted_python is None:
        raise HostError("Call the project's conda() or venv() before its jax().")
    branch, python = place.stack.driver.branch, settings.value("python", wanted_python)
    cards = Cards.of(place.host.machine, place.host.settings)
    pick = jax_plan.fitting(cards, branch, python, settings.value("jax", version))
    yield from venvs.compilers(place.host, python)
    yield from pip(place, [*pick.requirements, *companions], ())

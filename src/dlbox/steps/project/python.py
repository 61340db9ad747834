"""A project's Python environment, and what is installed in it."""

import re
from collections.abc import Iterator, Sequence

from dlbox import catalog, paths, settings, versions
from dlbox.errors import HostError
from dlbox.plan import jax as jax_plan
from dlbox.plan import torch as torch_plan
from dlbox.plan import wheels
from dlbox.plan.cards import Cards
from dlbox.remote.script import Script, login_apart
from dlbox.resources import Action, Later, Source, Tree
from dlbox.steps import apt, venvs
from dlbox.steps.context import Declared
from dlbox.steps.project.place import ProjectPlace
from dlbox.text import without_passwords

_GIT_URL = r"(?<=git\+)https?://\S+"


def venv(place: ProjectPlace, wanted: str) -> Iterator[Declared]:
    python, uv = settings.value("python", wanted), f"{paths.CACHE}/uv-{catalog.table('frameworks')['uv']['version']}"
    yield from apt.require(place.host, "python3-venv")
    create = (uv, "venv", "--no-project", "--python", python, place.env)
    description = f"make a venv with Python {python}"
    script = Script("project/environment", *create, env=place.env, python=python, proof="pyvenv.cfg")
    yield (made := place.ensure(description, script, needs_uv=True))
    yield from _after(made, _pip(place, ["pip"], (), None))


def conda(place: ProjectPlace, wanted: str, packages: Sequence[str]) -> Iterator[Declared]:
    python, asked, pinned = (
        settings.value("python", wanted),
        place.host.settings,
        catalog.table("frameworks")["micromamba"],
    )
    program = f"{paths.HOME}/micromamba-{pinned['version']}/micromamba"
    source = Source(asked.micromamba_url or pinned["url"], pinned["sha256"])
    script = Script("change/micromamba", program=program)
    yield Tree(f"install micromamba {pinned['version']}", program, script, place.exists(program), source)
    channel = asked.conda_channel or "conda-forge"
    options = ("-qy", "--no-rc", "-r", f"{place.state}/mamba", "-p", place.env)
    create = (program, "create", *options, f"python={python}", "pip")
    description = f"make a conda environment with Python {python}"
    script = Script("project/environment", *create, env=place.env, python=python, proof="conda-meta")
    yield (made := place.ensure(description, script, channel=channel))
    if packages:
        description = f"install {' '.join(packages)} from conda-forge"
        install = Script("project/conda", program, "install", *options, *packages)
        yield from _after(made, place.ensure(description, install, channel=channel))


def _after(environment: Action, install: Action) -> Iterator[Declared]:
    """What an environment that is still to be made will hold cannot be asked."""
    yield Later(install.description) if environment.due else install


def pip(
    place: ProjectPlace, packages: Sequence[str], requirements: Sequence[str], index: str | None = None
) -> Iterator[Declared]:
    yield from apt.require(place.host, "python3-venv")
    yield _pip(place, packages, requirements, index)


def _pip(place: ProjectPlace, packages: Sequence[str], requirements: Sequence[str], index: str | None) -> Action:
    description = f"install {' '.join([*packages, *requirements])} in the project's environment"
    private = [one for one in packages if one != without_passwords(one)]
    packages = [one for one in packages if one not in private]
    # uv would hand a git URL to git, on its command line.
    logins = [login_apart(url) for one in private for url in re.findall(_GIT_URL, one)]
    private = [re.sub(_GIT_URL, lambda found: login_apart(found[0])["url"], one) for one in private]
    unfit = ""
    machine = place.host.machine
    # With no driver yet, only the cards can rule a build out.
    branch = versions.major(machine.driver.library or "9999") if not place.host.expects("driver") else 9999
    if machine.cards:
        cards = Cards(machine.cards, place.host.settings)
        for package in packages:
            if objection := wheels.objection(cards, branch, package):
                raise HostError(f"The project asks for {package}. {objection}")
        unfit = "\n".join("\t".join(rule) for rule in wheels.unfit(cards, branch))
    files = (f"--requirements={place.path(one)}" for one in requirements)
    named = {"root": place.root, "env": place.env, "index": index, "private": "\n".join(private), "unfit": unfit}
    named["logins"] = "".join("{server}\n{user}\n{password}\n".format(**one) for one in logins)
    return place.ensure(description, Script("project/pip", *files, "--", *packages, **named), needs_uv=True)


def torch(
    place: ProjectPlace, wanted_python: str | None, version: str | None, companions: Sequence[str]
) -> Iterator[Declared]:
    if wanted_python is None:
        raise HostError("Call the project's conda() or venv() before its torch().")
    asked, python = place.host.settings, settings.value("python", wanted_python)
    cards, wanted = Cards(place.host.machine.cards, asked), settings.value("torch", version)
    release, index = torch_plan.for_project(cards, asked, place.toolkit.version, python, wanted)
    yield from venvs.compilers(place.host, python)
    yield from pip(place, [f"torch=={release}", *companions], (), index)


def jax(
    place: ProjectPlace, wanted_python: str | None, version: str | None, companions: Sequence[str]
) -> Iterator[Declared]:
    if wanted_python is None:
        raise HostError("Call the project's conda() or venv() before its jax().")
    branch, python = place.stack.driver.branch, settings.value("python", wanted_python)
    cards = Cards(place.host.machine.cards, place.host.settings)
    pick = jax_plan.fitting(cards, branch, python, settings.value("jax", version))
    yield from venvs.compilers(place.host, python)
    yield from pip(place, [*pick.requirements, *companions], ())

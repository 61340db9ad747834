"""A framework's venv, and the command that runs it."""

import hashlib
from collections.abc import Iterator, Sequence

from dlbox import catalog, paths, programs, versions
from dlbox.checks.in_use import InUse, Place, who_uses
from dlbox.configuration.marks import owned_script
from dlbox.plan import presence
from dlbox.plan.build import is_hermetic
from dlbox.plan.stack import FrameworkChoice
from dlbox.records.libraries import Venv
from dlbox.records.usage import Via
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, File
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Obstacle
from dlbox.unknown import required

_PROOFS = {
    "tensorflow": "import tensorflow as tf; r = tf.add(1, 2); assert not hasattr(r, 'numpy') or int(r) == 3",
    "torch": "import torch; assert int(torch.add(1, 2)) == 3",
    "jax": "import os; os.environ['JAX_PLATFORMS'] = 'cpu'; import jax.numpy; assert int(jax.numpy.add(1, 2)) == 3",
}


def online(host: Context, script: Script) -> Script:
    """A script with the host's index and proxy, and the version of uv to use."""
    uv = catalog.table("frameworks")["uv"]
    pinned, asked = f"{uv['version']} {uv['sha256'][host.machine.os.arch]}", host.settings
    return Script("change/network", uv_pinned=pinned, pip_index=asked.pip_index, proxy=asked.proxy, script=script)


def compilers(host: Context, python: str) -> Iterator[Declared]:
    """
    Install g++ and Python's headers, since PyTorch and JAX's libraries compile code as they run. A Python from uv or
    from source has its own headers.
    """
    machine = host.machine
    headers = "python3-dev" if python == machine.default_python else f"python{python}-dev"
    is_packaged = machine.pythons.get(python, "").startswith("/usr/bin/")
    return apt.require(host, "g++", headers) if is_packaged else apt.require(host, "g++")


def stage(host: Context, choice: FrameworkChoice, requirements: Sequence[str], check: str = "") -> Script:
    """The script that builds a new venv and proves it. `check` is more Python that it must run."""
    python = choice.interpreter or choice.python
    inputs, proof = _digest(choice, requirements), f"{_PROOFS[choice.name]}\n{check}"
    script = Script(
        "change/stage-venv",
        *requirements,
        label=_label(choice),
        inputs=inputs,
        python=python,
        index=choice.index,
        proof=proof,
    )
    return online(host, script)


def make(host: Context, choice: FrameworkChoice, requirements: Sequence[str], check: str = "") -> Script:
    """The script that stages a venv, carries over what people had added to the old one, and switches to it."""
    switch = Script("change/switch-venv", link=link(choice), inputs=_digest(choice, requirements))
    return in_turn(stage(host, choice, requirements, check), _carry_over(host, choice, requirements), switch)


def _carry_over(host: Context, choice: FrameworkChoice, requirements: Sequence[str]) -> Script | None:
    old = host.machine.venvs.get(choice.name)
    if not old or not (added := _added(host, old)):
        return None
    inputs, proof = _digest(choice, requirements), _PROOFS[choice.name]
    script = Script(
        "change/carry-over",
        *added.values(),
        inputs=inputs,
        index=choice.index,
        proof=proof,
        old=old.path,
        old_is_dead=not old.python,
    )
    return online(host, script)


def _added(host: Context, venv: Venv) -> dict[str, str]:
    """The packages that people have added to a venv, each with how to install it again."""
    return {name: name for name in venv.not_carried} | dict(required(host.lookups.added_packages(venv.path)))


def guard(host: Context, choice: FrameworkChoice) -> Iterator[Action]:
    venv = host.machine.venvs.get(choice.name)
    if venv and not venv.is_guarded and presence.has_framework(host.machine, choice):
        script = Script("change/guard-venv", venv=venv.path, index=choice.index)
        yield Action(f"guard:{choice.name}", f"keep pip from replacing {choice.title} in {venv.path}", script)


def for_own_wheel(
    choice: FrameworkChoice, wheel: str, capabilities: tuple[str, ...], *, mostly: bool = True
) -> tuple[list[str], str]:
    """The requirements and the further check for a TensorFlow wheel that is a file on the host, whoever built it."""
    brings_cuda = is_hermetic(choice.version) if choice.build else versions.between(choice.version, "2.15", None)
    requirement = f"{wheel}[and-cuda]" if brings_cuda else wheel
    return [requirement, *choice.requirements], programs.gpu_code_check("tensorflow", capabilities, mostly=mostly)


def _digest(choice: FrameworkChoice, requirements: Sequence[str]) -> str:
    inputs = repr((choice.python, choice.interpreter, choice.index, *requirements))
    return hashlib.sha256(inputs.encode()).hexdigest()[:12]


def before_replacing(host: Context, choice: FrameworkChoice) -> Iterator[Declared]:
    """Wait for programs that would load from both venvs, and name the packages that are carried over."""
    if not (old := host.machine.venvs.get(choice.name)):
        return
    place = Place(link(choice), frozenset({Via.COMMAND}), is_link=True)
    use = required(who_uses(place, host.lookups.usage([place.path], only_processes=True)))
    if isinstance(use, InUse):
        yield Obstacle(
            f"To install {choice.title} {choice.version} would take files from under {use}, which started through "
            f"{place.path}. Run again when that has finished.",
            passing=True,
        )
    if names := _added(host, old):
        yield Note(f"The new venv also gets {', '.join(names)}, which someone added to {old.path}.")


def is_kept(host: Context, choice: FrameworkChoice) -> bool:
    """Whether the host has a venv from the index that can be switched to as it is."""
    return bool(required(host.lookups.kept_venvs(_label(choice), _digest(choice, choice.requirements))).strip())


def _label(choice: FrameworkChoice) -> str:
    """The start of the name of its venv's folder."""
    return f"{choice.name}-{choice.version}-py{choice.python}"


def link(choice: FrameworkChoice) -> str:
    return f"{paths.HOME}/{choice.name}"


def launcher(choice: FrameworkChoice) -> File:
    # Following the link first ties a job to this venv, even if a later run switches to another.
    script = owned_script(f'exec "$(readlink -f {link(choice)})/bin/python" "$@"\n')
    return File(paths.launcher(choice.name), script, 0o755)

"""Step: TensorFlow and PyTorch, each in a venv of its own."""

from collections.abc import Iterator
from shlex import quote

from pyinfra.api import deploy

from dlbox import paths
from dlbox.deploys import _packages
from dlbox.deploys._converge import converge, require_space
from dlbox.deploys._session import Session
from dlbox.operations import files
from dlbox.operations.shell import Change
from dlbox.plan.apt_files import owned
from dlbox.plan.stack import FrameworkChoice, Stack

# On the CPU: the GPU may be busy, or waiting for a reboot.
_PROOFS = {
    "tensorflow": "import tensorflow as tf; r = tf.add(1, 2); assert not hasattr(r, 'numpy') or int(r) == 3",
    "torch": "import torch; assert int(torch.add(1, 2)) == 3",
}


@deploy("frameworks")
def frameworks() -> None:
    """
    Install TensorFlow, and PyTorch if asked, for every user of the host. They get separate venvs because
    their cuDNN wheels overwrite each other.
    """
    converge(name="Install the frameworks", step=_changes, log="frameworks")


def _changes(session: Session, stack: Stack) -> Iterator[Change]:
    require_space(session, stack, ["frameworks"])
    for choice in stack.frameworks:
        if choice.origin == "source":
            session.warn(f"{choice.title} is not installed. {choice.reason}")
            continue
        if not choice.adopted:
            yield from _packages.require(session, stack, "python3-venv")
            yield Change(
                f"install {choice.title} {choice.version} on Python {choice.python}",
                stage(session, choice) + session.uv.switch(choice.name),
            )
        # Following the link first ties a job to this venv, even if a later run switches to another.
        launcher = owned(f'exec "$(readlink -f {paths.HOME}/{choice.name})/bin/python" "$@"\n')
        yield from files.put(session.machine, {paths.launcher(choice.name): b"#!/bin/sh\n" + launcher}, mode=0o755)


def stage(session: Session, choice: FrameworkChoice) -> str:
    return session.uv.stage(
        label=f"{choice.name}-{choice.version}-py{choice.python}",
        python=choice.interpreter or choice.python,
        requirements=choice.requirements,
        index=choice.index,
        check=f'CUDA_VISIBLE_DEVICES= "$python" -c {quote(_PROOFS[choice.name])}',
    )

"""A framework's venv, and the command that runs it."""

from collections.abc import Iterator, Sequence
from shlex import quote

from dlbox import paths
from dlbox.deploys._session import Session
from dlbox.operations import files
from dlbox.operations.shell import Change
from dlbox.plan.apt_files import owned
from dlbox.plan.stack import FrameworkChoice

# On the CPU: the GPU may be busy, or waiting for a reboot.
_PROOFS = {
    "tensorflow": "import tensorflow as tf; r = tf.add(1, 2); assert not hasattr(r, 'numpy') or int(r) == 3",
    "torch": "import torch; assert int(torch.add(1, 2)) == 3",
}


def stage(session: Session, choice: FrameworkChoice, requirements: Sequence[str], check: str = "") -> str:
    return session.uv.stage(
        label=f"{choice.name}-{choice.version}-py{choice.python}",
        python=choice.interpreter or choice.python,
        requirements=requirements,
        index=choice.index,
        check=f'CUDA_VISIBLE_DEVICES= "$python" -c {quote(_PROOFS[choice.name])}\n{check}',
    )


def launcher(session: Session, choice: FrameworkChoice) -> Iterator[Change]:
    # Following the link first ties a job to this venv, even if a later run switches to another.
    script = owned(f'exec "$(readlink -f {paths.HOME}/{choice.name})/bin/python" "$@"\n')
    yield from files.put(session.machine, {paths.launcher(choice.name): b"#!/bin/sh\n" + script}, mode=0o755)

"""Step: TensorFlow and PyTorch, each in a venv of its own."""

from collections.abc import Iterator

from pyinfra.api import deploy

from dlbox.deploys import _build, _packages, _venvs
from dlbox.deploys._converge import converge, require_space
from dlbox.deploys._session import Session
from dlbox.operations.shell import Change
from dlbox.plan.stack import Stack


@deploy("frameworks")
def frameworks() -> None:
    """
    Install TensorFlow, and PyTorch if asked, for every user of the host. They get separate venvs because
    their cuDNN wheels overwrite each other. Where no wheel fits, TensorFlow is built, once for the fleet.
    """
    converge(name="Install the frameworks", step=changes, log="frameworks")
    converge(name="Build TensorFlow", step=_build.build_once, log="build")
    converge(name="Install the built TensorFlow", step=_build.install, log="frameworks")


def changes(session: Session, stack: Stack) -> Iterator[Change]:
    require_space(session, stack, ["frameworks"])
    for choice in stack.frameworks:
        if choice.build:
            continue
        if not choice.adopted:
            yield from _packages.require(session, stack, "python3-venv")
            yield Change(
                f"install {choice.title} {choice.version} on Python {choice.python}",
                _venvs.stage(session, choice, choice.requirements) + session.uv.switch(choice.name),
            )
        yield from _venvs.launcher(session, choice)
    _build.volunteer(session, stack)

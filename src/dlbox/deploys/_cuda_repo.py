"""Step: NVIDIA's CUDA repository."""

from collections.abc import Iterator

from pyinfra.api import deploy

from dlbox.deploys import _packages
from dlbox.deploys._converge import converge
from dlbox.deploys._session import Session
from dlbox.operations.shell import Change
from dlbox.plan.stack import Stack


@deploy("cuda_repo")
def cuda_repo(only_if_needed: bool = False) -> None:
    """
    Add NVIDIA's repository for this release, with its key checked by fingerprint. Other entries for it are
    backed up and disabled. With `only_if_needed`, a host whose stack comes from elsewhere does not get it.
    """

    def changes(session: Session, stack: Stack) -> Iterator[Change]:
        if session.settings.cuda_repo is False:
            session.say("NVIDIA's repository is not added, since dlbox_cuda_repo is False.")
        changed = False
        for change in _packages.sources(session, stack, always=None if only_if_needed else "nvidia"):
            changed = True
            yield change
        if changed:
            yield from _packages.refresh(session, stack)

    converge(name="Set up the repositories", step=changes, log="cuda_repo")

"""Step: let the loader and login shells find CUDA."""

from collections.abc import Iterator
from shlex import quote

from pyinfra.api import deploy

from dlbox import paths
from dlbox.deploys._converge import converge
from dlbox.deploys._session import Session
from dlbox.machine import Machine
from dlbox.operations import files
from dlbox.operations.shell import Change
from dlbox.plan import loader_files
from dlbox.plan.apt_files import owned
from dlbox.plan.stack import Stack

_PROFILE = owned(
    f"export CUDA_HOME={paths.CUDA}\n"
    f'case ":$PATH:" in *:{paths.CUDA}/bin:*) ;; *) export PATH="{paths.CUDA}/bin:$PATH" ;; esac\n'
)


@deploy("loader")
def loader() -> None:
    """Put /usr/local/cuda/lib64 in the loader's cache, and set PATH and CUDA_HOME for login shells."""
    converge(name="Set up the loader", step=changes, log="loader")


def changes(session: Session, stack: Stack) -> Iterator[Change]:
    machine = session.machine
    wanted = loader_files.without_stubs(machine) | {paths.LOADER_CONF: loader_files.cuda_conf(machine)}
    conf = list(files.put(machine, wanted))
    # ldconfig made these while the stubs were listed, and they stay when the line goes.
    conf += [Change(f"back up {link}", f"backup {quote(link)}") for link in machine.stub_links]
    yield from conf
    yield from files.put(machine, {paths.PROFILE: _PROFILE})
    will_change = not session.executing and (stack.toolkit.install or (stack.cudnn and not stack.cudnn.adopted))
    if conf or will_change or _cache_is_stale(machine):
        yield Change("refresh the loader's cache", "ldconfig")


def _cache_is_stale(machine: Machine) -> bool:
    """The cache itself is the evidence, so a run that stopped just before ldconfig heals."""
    cached = {entry.file for entry in machine.cuda.loader}
    # Of several copies of one library only the newest is cached, so ask by name.
    names = {file.partition(".so")[0].rpartition("/")[2] for file in machine.cuda.libraries}
    found = {file.partition(".so")[0].rpartition("/")[2] for file in machine.cuda.libraries if file in cached}
    stubs = any("/stubs/" in entry.path for entry in machine.cuda.loader)
    return stubs or None in cached or names != found

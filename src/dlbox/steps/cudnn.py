"""cuDNN, relocated into the toolkit by links."""

from collections.abc import Iterator

from dlbox import versions
from dlbox.checks.blockers import CUDNN_MB
from dlbox.errors import HostError
from dlbox.machine import CudnnInstall
from dlbox.plan import apt_files, presence
from dlbox.plan.stack import CudnnChoice, Stack
from dlbox.remote.script import Script
from dlbox.resources import Later, Link, Packages, Source, Tree
from dlbox.steps import apt, venvs
from dlbox.steps.context import Context, Declared, Note, gpu_step


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    choice, root, state = stack.cudnn, stack.toolkit.path, host.machine.cuda
    if choice is None:
        yield Note("cuDNN is left alone, since dlbox_cudnn is False.")
        return
    if root not in (*state.facades, *(one.path for one in state.toolkits)) and not host.expects("toolkit"):
        raise HostError(f"There is no toolkit at {root} to put cuDNN into. Run the toolkit step first.")
    found = presence.cudnn_in(host.machine, choice)
    if not found:
        yield from _install(host, choice)
    yield from apt.files(apt_files.cudnn_pin(choice))
    description = f"link cuDNN {choice.version} into {root}"
    if not found or host.expects("toolkit"):
        yield Later(description)
    elif found.home == root:
        yield Note(f"cuDNN {found.version} was put into {root} by hand. It fits, so it stays.")
    else:
        yield from _links(host, found, root, description)


def _install(host: Context, choice: CudnnChoice) -> Iterator[Declared]:
    description = f"install cuDNN {choice.version}"
    if choice.source == "nvidia":
        pins = apt_files.cudnn_pin(choice)
        yield from apt.install(
            host, Packages(description, "cudnn", choice.packages, (), pins, due=True, removable=".*cudnn.*")
        )
    elif choice.source == "wheel":
        yield from apt.require(host, "python3-venv")
        script = Script("change/cudnn-wheel", choice.home, f"nvidia-cudnn-cu{choice.cuda}=={choice.version}")
        yield Tree(f"{description} from NVIDIA's wheel", choice.home, venvs.online(host, script), megabytes=CUDNN_MB)
    else:
        archive = host.lookups.controller_file("cudnn_archive", host.settings.cudnn_archive or "")
        if archive.suffix == ".xz":
            yield from apt.require(host, "xz-utils")
        script = Script("change/cudnn-archive", choice.home, versions.major(choice.version))
        yield Tree(
            f"{description} from {archive.name}", choice.home, script, source=Source(archive), megabytes=CUDNN_MB
        )


def _links(host: Context, install: CudnnInstall, root: str, description: str) -> Iterator[Link]:
    for name, target in install.files.items():
        yield Link(f"{root}/{name}", target, description)
    # A stale library here would hide the right one from the loader.
    for name in host.machine.cudnn.placed.get(root, {}):
        if name not in install.files:
            yield Link(f"{root}/{name}", None, description)


STEP = gpu_step("cudnn", "cuDNN", _declare, installs=("cudnn",))

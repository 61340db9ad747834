"""cuDNN, relocated into the toolkit by links."""

import re
from collections.abc import Iterator, Mapping

from dlbox import paths, versions
from dlbox.checks.blockers import CUDNN_MB
from dlbox.configuration import apt_files
from dlbox.errors import HostError
from dlbox.plan import presence
from dlbox.plan.stack import CudnnChoice, Stack
from dlbox.records.libraries import CudnnInstall
from dlbox.remote.script import Script
from dlbox.resources import Action, Later, Limits, Link, Packages, Source, Tree
from dlbox.steps import apt, fetching, venvs
from dlbox.steps.context import Context, Declared, Note, cuda_step


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    choice, root, state = stack.cudnn, stack.toolkit.path, host.machine.cuda
    if choice is None:
        yield Note("cuDNN is left alone, since dlbox_cudnn is False.")
        return
    if root not in (*state.layouts, *(one.path for one in state.toolkits)) and not host.expects("toolkit"):
        raise HostError(f"There is no toolkit at {root} to put cuDNN into. Run the toolkit step first.")
    found = presence.cudnn_in(host.machine, choice)
    if not found:
        yield from _keep_for_others(host, choice, root)
        yield from _install(host, choice)
    yield from apt.files(apt_files.cudnn_pin(choice))
    description = f"link cuDNN {choice.version} into {root}"
    placed = host.machine.cudnn.placed.get(root, {})
    if not found or host.expects("toolkit"):
        yield Later(description, replaces_libraries=not found and "lib64/libcudnn.so" in placed)
    elif found.home == root:
        yield Note(f"cuDNN {found.version} was put into {root} by hand. It fits, so it stays.")
    else:
        yield from (links := list(_links(host, found, root, description)))
        yield Action("ldconfig", description, Script("change/ldconfig"), due=False, after=links)


def _install(host: Context, choice: CudnnChoice) -> Iterator[Declared]:
    description = f"install cuDNN {choice.version}"
    if choice.source == "nvidia":
        pins = apt_files.cudnn_pin(choice)
        # Programs may still load the library of another major version.
        limits = Limits(removable=rf"(?!libcudnn(?!{versions.major(choice.version)})\d+(-cuda-\d+)?$).*cudnn.*")
        yield from apt.install(
            host, Packages("cudnn", description, choice.packages, pins=pins, due=True, limits=limits)
        )
    elif choice.source == "wheel":
        yield from fetching.require_package(host, f"nvidia-cudnn-cu{choice.cuda}")
        yield from apt.require(host, "python3-venv")
        requirement = f"nvidia-cudnn-cu{choice.cuda}=={choice.version}"
        script = Script("change/cudnn-wheel", home=choice.home, requirement=requirement)
        description, script = f"{description} from NVIDIA's wheel", venvs.online(host, script)
        yield Tree(description, choice.home, script, megabytes=CUDNN_MB, is_from_index=True)
    else:
        archive = host.lookups.controller_file("cudnn_archive", host.settings.cudnn_archive or "")
        if archive.suffix == ".xz":
            yield from apt.require(host, "xz-utils")
        script = Script("change/cudnn-archive", home=choice.home, version=choice.version)
        yield Tree(
            f"{description} from {archive.name}", choice.home, script, source=Source(archive), megabytes=CUDNN_MB
        )


def _links(host: Context, install: CudnnInstall, root: str, description: str) -> Iterator[Link]:
    """Link a cuDNN's files into the toolkit at `root`, and remove what an earlier one has left in their way."""
    for name, target in install.files.items():
        yield Link(f"{root}/{name}", target, description)
    # Another file of this major version would hide the right one from the loader. Anything else of someone's stays.
    hiding = re.compile(rf"lib64/libcudnn\w*\.so\.{versions.major(install.version)}(\.[\d.]+)?")
    placed, dangling = host.machine.cudnn.placed.get(root, {}), host.machine.cudnn.dangling
    for name, target in placed.items():
        # Programs that were built against another major version go on loading it.
        is_loaded_by_name = re.fullmatch(r"lib64/libcudnn\w*\.so\.[\d.]+", name) and f"{root}/{name}" not in dangling
        if name not in install.files and (
            hiding.fullmatch(name) or (_is_ours(target, placed) and not is_loaded_by_name)
        ):
            yield Link(f"{root}/{name}", None, description)


def _is_ours(target: str, placed: Mapping[str, str]) -> bool:
    """Whether a link belongs to the cuDNN that dlbox last linked into this toolkit."""
    last = placed.get("lib64/libcudnn.so", "")
    if target.startswith(f"{paths.CUDNN}/"):
        return True
    if not last.startswith("/usr/lib/"):
        return False
    is_header = target.startswith("/usr/include/") and "frontend" not in target
    return is_header or (target.startswith("/usr/lib/") and target.endswith(last.rpartition("libcudnn")[2]))


def _keep_for_others(host: Context, choice: CudnnChoice, root: str) -> Iterator[Declared]:
    """Copy the old cuDNN for each other toolkit that links to it, since the new debs replace the old ones."""
    state = host.machine.cudnn
    if choice.source != "nvidia":
        return
    for old in state.installs:
        same_line = (old.cuda, versions.major(old.version)) == (choice.cuda, versions.major(choice.version))
        library = old.files["lib64/libcudnn.so"]
        users = [
            path for path, placed in state.placed.items() if path != root and placed.get("lib64/libcudnn.so") == library
        ]
        if old.source != "nvidia" or same_line or not users:
            continue
        home = f"{paths.CUDNN}/copy-{old.version}-cuda{old.cuda or 0}"
        copies = {
            name: name if name.endswith(".h") else f"lib/{file.rpartition('/')[2]}" for name, file in old.files.items()
        }
        pairs = {copies[name]: file for name, file in old.files.items()}
        script = Script("change/copy-cudnn", *(part for pair in pairs.items() for part in pair), home=home)
        present = any(one.home == home for one in state.installs)
        yield Tree(f"keep cuDNN {old.version} for {' and '.join(users)}", home, script, present, megabytes=CUDNN_MB)
        for user in users:
            for name, copy in copies.items():
                yield Link(f"{user}/{name}", f"{home}/{copy}", f"link cuDNN {old.version} into {user}")


STEP = cuda_step("cudnn", "cuDNN", _declare, installs=("cudnn",))

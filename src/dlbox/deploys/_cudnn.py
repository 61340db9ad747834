"""Step: install cuDNN, and relocate it into the toolkit by links."""

from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from pyinfra.api import deploy

from dlbox import paths, versions
from dlbox.deploys import _packages
from dlbox.deploys._converge import converge, require_space
from dlbox.deploys._session import Session
from dlbox.machine import CudnnInstall
from dlbox.operations import controller, files
from dlbox.operations.apt import Transaction
from dlbox.operations.shell import Change, HostError
from dlbox.plan import apt_files
from dlbox.plan.stack import CudnnChoice, Stack


@deploy("cudnn")
def cudnn() -> None:
    """Install cuDNN from NVIDIA's debs, its wheel or an archive, and link it into the toolkit."""
    converge(name="Relocate cuDNN", step=changes, log="cudnn")


def require_archive(session: Session, stack: Stack) -> None:
    needed = stack.cudnn and stack.cudnn.source == "archive" and not stack.cudnn.adopted
    if needed:
        _archive(session)


def _archive(session: Session) -> Path:
    return controller.setting_file("cudnn_archive", session.settings.cudnn_archive or "")


def changes(session: Session, stack: Stack) -> Iterator[Change]:
    choice, root = stack.cudnn, stack.toolkit.path
    if choice is None:
        session.say("cuDNN is left alone, since dlbox_cudnn is False.")
        return
    state = session.machine.cuda
    if session.executing and root not in (*state.facades, *(toolkit.path for toolkit in state.toolkits)):
        raise HostError(f"There is no toolkit at {root} to put cuDNN into. Run the toolkit step first.")
    require_space(session, stack, ["cudnn"])
    require_archive(session, stack)
    if not choice.adopted:
        yield from _install(session, stack, choice)
    yield from files.put(session.machine, apt_files.cudnn_pin(choice))

    for install in session.machine.cudnn.installs:
        if (install.home, install.version) == (choice.home, choice.version):
            yield from _relocate(session, install, root)
            return
    if session.executing:
        raise HostError(f"What was installed in {choice.home} is not a whole cuDNN {choice.version}.")
    yield Change(f"link cuDNN {choice.version} into {root}", "")


def _install(session: Session, stack: Stack, choice: CudnnChoice) -> Iterator[Change]:
    description = f"install cuDNN {choice.version}"
    if choice.source == "nvidia":
        transaction = Transaction("cudnn", choice.install, pins=apt_files.cudnn_pin(choice))
        yield from _packages.install(session, stack, description, transaction)
    elif choice.source == "wheel":
        wheel = f"nvidia-cudnn-cu{choice.cuda}=={choice.version}"
        yield from _packages.require(session, stack, "python3-venv")
        yield Change(
            f"{description} from NVIDIA's wheel",
            session.uv.unpack(wheel, "nvidia/cudnn", choice.home),
        )
    else:
        archive, upload, staging = (
            _archive(session),
            f"{paths.HOME}/.cudnn-archive",
            f"{paths.HOME}/.unpacking",
        )
        if archive.suffix == ".xz":
            yield from _packages.require(session, stack, "xz-utils")
        yield Change(
            f"{description} from {archive.name}",
            f"""
trap 'rm -rf {staging} {upload}' EXIT
rm -rf {staging}; mkdir -p {staging} {paths.CUDNN}
tar -xf {upload} -C {staging} --strip-components=1 --no-same-owner --no-same-permissions --exclude='*.a'
[ -e {staging}/lib ] || [ ! -e {staging}/lib64 ] || mv {staging}/lib64 {staging}/lib
for file in include/cudnn.h lib/libcudnn.so.{versions.major(choice.version)}; do
    [ -e {staging}/$file ] || {{ echo "error: the archive has no $file"; exit 1; }}
done
chmod -R a+rX {staging}; rm -rf {quote(choice.home)}; mv -T {staging} {quote(choice.home)}
""",
            before=lambda: session.shell.upload(str(archive), upload),
        )


def _relocate(session: Session, install: CudnnInstall, root: str) -> Iterator[Change]:
    if install.home == root:
        session.say(f"cuDNN {install.version} was put into {root} by hand. It fits, so it stays.")
        return
    placed = session.machine.cudnn.placed.get(root, {})
    script = [
        f"point {quote(f'{root}/{name}')} {quote(target)}"
        for name, target in install.files.items()
        if placed.get(name) != target
    ]
    # A stale library here would hide the right one from the loader. Copies are kept; links hold nothing.
    script += [
        f"{'rm' if target else 'backup'} {quote(f'{root}/{name}')}"
        for name, target in placed.items()
        if name not in install.files
    ]
    if script:
        yield Change(f"link cuDNN {install.version} into {root}", "\n".join(script))

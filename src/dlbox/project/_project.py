"""The building blocks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dlbox.bridge.operation import OperationMeta, add
from dlbox.steps.context import Declared
from dlbox.steps.project import activation, builds, needs, place, sources
from dlbox.steps.project import python as environments


class Project:
    """
    `user` owns it, and defaults to whoever logs in. `root` defaults to ~/NAME. `cuda` is the project's own
    toolkit, beside the host's default. Paths are relative to the root; "$ENV/..." is in its Python environment.

    Each block is one pyinfra operation, which does nothing on a host where its work is done. It takes pyinfra's
    global arguments, such as `_if`, and returns the operation's meta.
    """

    def __init__(self, name: str, user: str | None = None, root: str | None = None, cuda: str | None = None) -> None:
        self._project = place.Project(name, user, root, cuda)
        self._python: str | None = None

    def _add(
        self,
        title: str,
        block: Callable[[place.ProjectPlace], Iterable[Declared]],
        arguments: dict[str, Any],
        installs: tuple[str, ...] = (),
    ) -> OperationMeta:
        return add(f"{self._project.name} | {title}", [self._project.step(title, block, installs)], arguments)

    def require(
        self,
        disk_gb: float = 0,
        memory_gb: float = 0,
        architecture: str | None = None,
        gpus: tuple[str, str] | None = None,
        **arguments: Any,
    ) -> OperationMeta:
        """Refuse a host that falls short. `gpus` is a range of generations: ("Kepler", "Hopper")."""
        return self._add(
            "Check the requirements", lambda at: needs.require(at, disk_gb, memory_gb, architecture, gpus), arguments
        )

    def toolkit(self, cudnn: str | None = None, **arguments: Any) -> OperationMeta:
        """Install the project's CUDA with a compiler that it accepts, and optionally a cuDNN of its own."""
        return self._add("Install CUDA", lambda at: needs.toolkit(at, cudnn), arguments, installs=("toolkit",))

    def clone(self, url: str, into: str = ".", ref: str | None = None, **arguments: Any) -> OperationMeta:
        """Clone with submodules, and follow `ref`: a branch, a tag or a commit. Local work is never discarded."""
        return self._add(f"Clone {into}", lambda at: sources.clone(at, url, into, ref), arguments)

    def download(self, url: str, to: str, sha256: str, unpack: bool = False, **arguments: Any) -> OperationMeta:
        """Fetch a large file, resuming if need be. With `unpack` it is a tar archive, and `to` is a folder."""
        return self._add(f"Download {to}", lambda at: sources.download(at, url, to, sha256, unpack), arguments)

    def directory(self, path: str, **arguments: Any) -> OperationMeta:
        """Make a folder, unless there is one or a link to one."""
        return self._add(f"Make {path}", lambda at: sources.directory(at, path), arguments)

    def link(self, path: str, target: str, **arguments: Any) -> OperationMeta:
        """Make a symbolic link. Anything else in its place is renamed."""
        return self._add(f"Link {path}", lambda at: sources.link(at, path, target), arguments)

    def replace(self, path: str, pattern: str, text: str, **arguments: Any) -> OperationMeta:
        """Patch a file: replace what a sed pattern matches, once."""
        return self._add(f"Patch {path}", lambda at: sources.replace(at, path, pattern, text), arguments)

    def conda(self, python: str, packages: Sequence[str] = (), **arguments: Any) -> OperationMeta:
        """Make the Python environment with micromamba, from conda-forge."""
        self._python = python
        return self._add(
            "Make the environment", lambda at: environments.conda(at, python, _several(packages)), arguments
        )

    def venv(self, python: str, **arguments: Any) -> OperationMeta:
        """Make the Python environment as a venv."""
        self._python = python
        return self._add("Make the environment", lambda at: environments.venv(at, python), arguments)

    def torch(self, *companions: str, version: str | None = None, **arguments: Any) -> OperationMeta:
        """Install the newest PyTorch that is built for the project's CUDA and has code for the cards."""
        python = self._python
        return self._add(
            "Install PyTorch", lambda at: environments.torch(at, python, version, _several(companions)), arguments
        )

    def jax(self, *companions: str, version: str | None = None, **arguments: Any) -> OperationMeta:
        """Install the newest JAX for the project's Python, with a CUDA plugin and a cuDNN that suit the cards."""
        python = self._python
        return self._add(
            "Install JAX", lambda at: environments.jax(at, python, version, _several(companions)), arguments
        )

    def pip(self, *packages: str, requirements: Sequence[str] = (), **arguments: Any) -> OperationMeta:
        """Install what is not yet satisfied. A build of a framework that the cards cannot run is refused."""
        named, files = _several(packages), _several(requirements)
        return self._add("Install Python packages", lambda at: environments.pip(at, named, files), arguments)

    def secrets(self, *names: str, **arguments: Any) -> OperationMeta:
        """Copy these variables of the controller's environment into files that only the owner can read."""
        return self._add("Store the secrets", lambda at: activation.secrets(at, _several(names)), arguments)

    def activation(
        self, variables: Mapping[str, str] | None = None, link: str | None = None, **arguments: Any
    ) -> OperationMeta:
        """Write the script that sets up a shell, and optionally link to it. $NAME in a value is expanded."""
        return self._add(
            "Write the activation script", lambda at: activation.script(at, variables or {}, link), arguments
        )

    def build(
        self,
        name: str,
        command: str,
        cwd: str = ".",
        inputs: Sequence[str] = (".",),
        outputs: Sequence[str] = (),
        clean: str | None = None,
        **arguments: Any,
    ) -> OperationMeta:
        """Run bash in the activated project, without its secrets. `inputs` and `outputs` are relative to `cwd`."""
        used, made = _several(inputs), _several(outputs)
        return self._add(f"Build {name}", lambda at: builds.build(at, name, command, cwd, used, made, clean), arguments)

    def image(self, tag: str, target: str | None = None, **arguments: Any) -> OperationMeta:
        """Build the repository's Dockerfile, whenever a tracked file has changed."""
        return self._add(f"Build the image {tag}", lambda at: builds.image(at, tag, target), arguments)

    def cuda_samples(self, into: str = ".", **arguments: Any) -> OperationMeta:
        """Clone NVIDIA's samples at the toolkit's tag, as cuda-samples-X.Y, and build them for the host's cards."""
        return self._add("Build the CUDA samples", lambda at: builds.samples(at, into), arguments)


def _several(names: object) -> list[str]:
    """One name or path, or any nesting of lists of them."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [name for part in names for name in _several(part)]

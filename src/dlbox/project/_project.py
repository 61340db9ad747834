"""`Project`, whose methods are the building blocks of a playbook."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dlbox.bridge.operation import OperationMeta, add
from dlbox.steps.context import Declared
from dlbox.steps.project import activation, builds, needs, place, sources
from dlbox.steps.project import python as environments


class Project:
    """
    A project and its folder. Paths are relative to that, and `$ENV/` starts one in the project's Python environment.
    dlbox's own files for it are in `~/.local/share/dlbox/projects/NAME`.

    Each block is one pyinfra operation, which does nothing on a host where its work is done. It takes pyinfra's global
    arguments, such as `_if`, and returns the operation's meta.

    + name: The project's name.
    + user: Its owner, by default whoever logs in.
    + root: Its folder, by default `~/NAME`.
    + cuda: Its own toolkit, beside the host's default one.

    .. code:: python

        project = Project("demo", user="ada", cuda="12.8")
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
        """
        Refuse a host that falls short.

        + disk_gb: The free disk that it needs, which counts only before the project is first set up.
        + memory_gb: The memory that it needs.
        + architecture: The processor's, such as `x86_64`.
        + gpus: The oldest and the newest generation of card that it runs on.

        .. code:: python

            project.require(disk_gb=50, memory_gb=32, gpus=("Pascal", "Hopper"))
        """
        return self._add(
            "Check the requirements", lambda at: needs.require(at, disk_gb, memory_gb, architecture, gpus), arguments
        )

    def toolkit(self, cudnn: str | None = None, **arguments: Any) -> OperationMeta:
        """
        Install the project's CUDA beside the default one, with a compiler that it accepts.

        + cudnn: The version of a cuDNN of its own.

        .. code:: python

            project.toolkit(cudnn="9")
        """
        return self._add("Install CUDA", lambda at: needs.toolkit(at, cudnn), arguments, installs=("toolkit",))

    def clone(self, url: str, into: str = ".", ref: str | None = None, **arguments: Any) -> OperationMeta:
        """
        Clone with submodules, with the owner's SSH keys. A branch of the owner's own stays as it is. It stops if local
        work is in the way, a `replace` included.

        + url: The repository.
        + into: The folder to clone into.
        + ref: A branch, a tag or a commit to follow.

        .. code:: python

            project.clone("git@example.org:lab/demo.git", ref="v1.2")
        """
        return self._add(f"Clone {into}", lambda at: sources.clone(at, url, into, ref), arguments)

    def download(self, url: str, to: str, sha256: str, unpack: bool = False, **arguments: Any) -> OperationMeta:
        """
        Fetch a large file, resuming if need be. It never overwrites one.

        + url: Where it is.
        + to: Its path.
        + sha256: Its checksum.
        + unpack: Whether it is a tar archive, to be unpacked into the folder `to`.

        .. code:: python

            checksum = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
            project.download("https://example.org/set.tar.gz", "data", checksum, unpack=True)
        """
        return self._add(f"Download {to}", lambda at: sources.download(at, url, to, sha256, unpack), arguments)

    def directory(self, path: str, **arguments: Any) -> OperationMeta:
        """
        Make a folder, unless there is one or a link to one.

        + path: The folder.

        .. code:: python

            project.directory("logs")
        """
        return self._add(f"Make {path}", lambda at: sources.directory(at, path), arguments)

    def link(self, path: str, target: str, **arguments: Any) -> OperationMeta:
        """
        Make a symbolic link. Anything else in its place is renamed.

        + path: The link.
        + target: What it leads to.

        .. code:: python

            project.link("data", "/data/imagenet")
        """
        return self._add(f"Link {path}", lambda at: sources.link(at, path, target), arguments)

    def replace(self, path: str, pattern: str, text: str, **arguments: Any) -> OperationMeta:
        """
        Patch a file, once, and keep its line endings.

        + path: The file.
        + pattern: A pattern of sed's.
        + text: What takes the place of its match.

        .. code:: python

            project.replace("train.py", "workers = 0", "workers = 8")
        """
        return self._add(f"Patch {path}", lambda at: sources.replace(at, path, pattern, text), arguments)

    def conda(self, python: str, packages: Sequence[str] = (), **arguments: Any) -> OperationMeta:
        """
        Make the Python environment with micromamba, from conda-forge. One with another Python is renamed and kept.

        + python: Its Python's version.
        + packages: More conda packages.

        .. code:: python

            project.conda("3.11", ["ffmpeg"])
        """
        self._python = python
        return self._add(
            "Make the environment", lambda at: environments.conda(at, python, _several(packages)), arguments
        )

    def venv(self, python: str, **arguments: Any) -> OperationMeta:
        """
        Make the Python environment as a venv. One with another Python is renamed and kept.

        + python: Its Python's version.

        .. code:: python

            project.venv("3.12")
        """
        self._python = python
        return self._add("Make the environment", lambda at: environments.venv(at, python), arguments)

    def torch(self, *companions: str, version: str | None = None, **arguments: Any) -> OperationMeta:
        """
        Install the newest PyTorch that is built for the project's CUDA and has code for the cards.

        + companions: Packages to install with it.
        + version: PyTorch's version, if not the newest.

        .. code:: python

            project.torch("torchvision", version="2.7")
        """
        python = self._python
        return self._add(
            "Install PyTorch", lambda at: environments.torch(at, python, version, _several(companions)), arguments
        )

    def jax(self, *companions: str, version: str | None = None, **arguments: Any) -> OperationMeta:
        """
        Install the newest JAX for the project's Python, with a CUDA plugin and a cuDNN that suit the cards.

        + companions: Packages to install with it.
        + version: JAX's version, if not the newest.

        .. code:: python

            project.jax("flax")
        """
        python = self._python
        return self._add(
            "Install JAX", lambda at: environments.jax(at, python, version, _several(companions)), arguments
        )

    def pip(self, *packages: str, requirements: Sequence[str] = (), **arguments: Any) -> OperationMeta:
        """
        Install what is not yet satisfied, as `dlbox-venv add` does. A framework or a cuDNN that the cards cannot run is
        refused.

        + packages: Requirements, as pip takes them.
        + requirements: Files of them.

        .. code:: python

            project.pip("wandb", requirements=["requirements.txt"])
        """
        named, files = _several(packages), _several(requirements)
        return self._add("Install Python packages", lambda at: environments.pip(at, named, files), arguments)

    def secrets(self, *names: str, **arguments: Any) -> OperationMeta:
        """
        Copy variables of the controller's environment into files that only the owner can read. They travel on SSH's
        standard input, and are in no log. An unset one keeps its stored value, and is an error if it has none.

        + names: The variables.

        .. code:: python

            project.secrets("HUGGINGFACE_TOKEN")
        """
        return self._add("Store the secrets", lambda at: activation.secrets(at, _several(names)), arguments)

    def activation(
        self, variables: Mapping[str, str] | None = None, link: str | None = None, **arguments: Any
    ) -> OperationMeta:
        """
        Write the script that gives a shell the environment, CUDA, cuDNN, Nsight and the secrets. CUDA's stubs are on
        `LIBRARY_PATH` only.

        + variables: More variables to set. `$NAME` in a value is expanded.
        + link: The path of a link to the script.

        .. code:: python

            project.activation({"DATA": "$PROJECT_ROOT/data"}, link="activate.sh")
        """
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
        """
        Run bash in the activated project, without its secrets. It runs again when its command, the activation script,
        an input or the toolkit has changed, or an output is missing.

        + name: What it builds.
        + command: The command.
        + cwd: The folder to run it in, to which the inputs and outputs are relative.
        + inputs: Files or folders. Of a folder that git tracks, only the tracked files count.
        + outputs: The files that it makes.
        + clean: A command to run first after a change of toolkit. With none, `make` is told to rebuild everything.

        .. code:: python

            project.build("the kernels", "make", cwd="kernels", outputs=["kernels.so"])
        """
        used, made = _several(inputs), _several(outputs)
        return self._add(f"Build {name}", lambda at: builds.build(at, name, command, cwd, used, made, clean), arguments)

    def image(self, tag: str, target: str | None = None, **arguments: Any) -> OperationMeta:
        """
        Build the repository's Dockerfile, whenever a tracked file has changed. It starts Docker if that is stopped.

        + tag: The image's name.
        + target: The stage to build.

        .. code:: python

            project.image("demo:latest", target="runtime")
        """
        return self._add(f"Build the image {tag}", lambda at: builds.image(at, tag, target), arguments)

    def cuda_samples(self, into: str = ".", **arguments: Any) -> OperationMeta:
        """
        Clone NVIDIA's samples at the toolkit's tag, as `cuda-samples-X.Y`, and build them for the host's cards.

        + into: The folder to put them in.

        .. code:: python

            project.cuda_samples("samples")
        """
        return self._add("Build the CUDA samples", lambda at: builds.samples(at, into), arguments)


def _several(names: object) -> list[str]:
    """One name or path, or any nesting of lists of them."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [name for part in names for name in _several(part)]

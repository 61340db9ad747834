"""The building blocks. Each adds one operation, and does nothing on a host where its work is done."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from shlex import quote
from typing import Any

from pyinfra.context import ctx_host
from pyinfra.operations import files

from dlbox import settings
from dlbox.deploys._converge import session_of, tend
from dlbox.deploys._session import STOPS
from dlbox.operations.shell import Change
from dlbox.project import _activation, _builds, _needs, _python, _sources
from dlbox.project._place import Place


class Project:
    """
    `user` owns it, and defaults to whoever logs in. `root` defaults to ~/NAME. `cuda` is the project's own
    toolkit, beside the host's default. Paths are relative to the root; "$ENV/..." is in its Python environment.
    """

    def __init__(self, name: str, user: str | None = None, root: str | None = None, cuda: str | None = None) -> None:
        host = ctx_host.get()
        assert host is not None, "a Project is made inside a playbook"
        self._name, self._session = name, session_of(host)
        self._python: str | None = None
        self._place: Place | None = None
        try:
            self._place = Place.find(self._session, name, user, root, settings.load({"dlbox_cuda": cuda}).cuda)
        except STOPS as error:
            self._error = error  # raising here would abort every host

    def _add(self, title: str, step: Callable[[Place], Iterable[Change]]) -> None:
        def on_this_host(_: object) -> Iterable[Change]:
            if self._place is None:
                raise self._error
            return step(self._place)

        tend(
            name=f"{self._name} | {title}", step=on_this_host, log=f"project-{re.sub('[^A-Za-z0-9]+', '-', self._name)}"
        )

    def _stock(
        self, operation: Callable[..., object], title: str, arguments: Callable[[Place], dict[str, Any]]
    ) -> None:
        if self._place is None:
            self._add(title, lambda _: ())
        else:
            operation(name=f"{self._name} | {title}", _sudo=True, _sudo_user=self._place.user, **arguments(self._place))

    def require(
        self,
        disk_gb: float = 0,
        memory_gb: float = 0,
        architecture: str | None = None,
        gpus: tuple[str, str] | None = None,
    ) -> None:
        """Refuse a host that falls short. `gpus` is a range of generations: ("Kepler", "Hopper")."""
        self._add("Check the requirements", lambda place: _needs.require(place, disk_gb, memory_gb, architecture, gpus))

    def toolkit(self, cudnn: str | None = None) -> None:
        """Install the project's CUDA with a compiler that it accepts, and optionally a cuDNN of its own."""
        self._add(
            "Install CUDA",
            lambda place: _needs.toolkit(place, cudnn and str(settings.load({"dlbox_cudnn": cudnn}).cudnn)),
        )

    def clone(self, url: str, into: str = ".", ref: str | None = None) -> None:
        """Clone with submodules, and follow `ref`: a branch, a tag or a commit. Local work is never discarded."""
        self._add(f"Clone {into}", lambda place: _sources.clone(place, url, into, ref))

    def download(self, url: str, to: str, sha256: str, unpack: bool = False) -> None:
        """Fetch a large file, resuming if need be. With `unpack` it is a tar archive, and `to` is a folder."""
        self._add(f"Download {to}", lambda place: _sources.download(place, url, to, sha256, unpack))

    def directory(self, path: str) -> None:
        """Make a folder, unless there is one or a link to one."""

        def make(place: Place) -> Iterable[Change]:
            folder = quote(place.path(path))
            return place.ensure(f"make {place.path(path)}", f"[ -d {folder} ]", f"mkdir -p {folder}")

        self._add(f"Make {path}", make)

    def link(self, path: str, target: str) -> None:
        """Make a symbolic link. Anything else in its place is renamed."""
        self._stock(
            files.link,
            f"Link {path}",
            lambda place: {"path": place.path(path), "target": place.path(target), "force": True, "force_backup": True},
        )

    def replace(self, path: str, pattern: str, text: str) -> None:
        """Patch a file: replace what a sed pattern matches. The result must not match again."""
        self._stock(
            files.replace, f"Patch {path}", lambda place: {"path": place.path(path), "text": pattern, "replace": text}
        )

    def conda(self, python: str, packages: Sequence[str] = ()) -> None:
        """Make the Python environment with micromamba, from conda-forge."""
        self._environment(python, lambda place, version: _python.conda(place, version, _several(packages)))

    def venv(self, python: str) -> None:
        """Make the Python environment as a venv."""
        self._environment(python, _python.venv)

    def _environment(self, python: str, make: Callable[[Place, str], Iterable[Change]]) -> None:
        self._python = python
        self._add("Make the environment", lambda place: make(place, str(_version_of(python))))

    def torch(self, *companions: str, version: str | None = None) -> None:
        """Install the newest PyTorch that is built for the project's CUDA and has code for the cards."""
        python = self._python
        self._add("Install PyTorch", lambda place: _python.torch(place, _version_of(python), version, companions))

    def pip(self, *packages: str, requirements: Sequence[str] = ()) -> None:
        self._add("Install Python packages", lambda place: _python.pip(place, packages, _several(requirements)))

    def secrets(self, *names: str) -> None:
        """Copy these variables of the controller's environment into files that only the owner can read."""
        self._add("Store the secrets", lambda place: _activation.secrets(place, names))

    def activation(self, variables: Mapping[str, str] | None = None, link: str | None = None) -> None:
        """Write the script that sets up a shell, and optionally link to it. $NAME in a value is expanded."""
        self._add("Write the activation script", lambda place: _activation.script(place, variables or {}))
        if link:
            self.link(link, _activation.path(self._place) if self._place else "")

    def build(
        self,
        name: str,
        command: str,
        cwd: str = ".",
        inputs: Sequence[str] = (".",),
        outputs: Sequence[str] = (),
        clean: str | None = None,
    ) -> None:
        """Run bash in the activated project, without its secrets. `inputs` and `outputs` are relative to `cwd`."""
        self._add(
            f"Build {name}",
            lambda place: _builds.build(place, name, command, cwd, _several(inputs), _several(outputs), clean),
        )

    def image(self, tag: str, target: str | None = None) -> None:
        """Build the repository's Dockerfile, whenever a tracked file has changed."""
        self._add(f"Build the image {tag}", lambda place: _builds.image(place, tag, target))

    def cuda_samples(self, into: str = ".") -> None:
        """Clone NVIDIA's samples at the toolkit's tag, as cuda-samples-X.Y, and build them for the host's cards."""
        self._add("Build the CUDA samples", lambda place: _builds.samples(place, into))


def _several(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _version_of(python: str | None) -> str | None:
    return settings.load({"dlbox_python": python}).python

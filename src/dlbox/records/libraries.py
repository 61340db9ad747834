"""The toolkits, cuDNN and the frameworks' venvs that a host has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dlbox import versions
from dlbox.records.base import Record


@dataclass(frozen=True)
class Library(Record):
    """An entry of the loader's cache, and the file that it ends at. `file` is None if it dangles."""

    soname: str
    path: str
    file: str | None


@dataclass(frozen=True)
class Toolkit(Record):
    path: str
    version: str
    # "nvidia" and "distro" are packages. "manual" is a runfile or an unpacked archive.
    source: str
    # The compiler that nvcc is tied to, if it is not the system's default.
    compiler: str | None = None


@dataclass(frozen=True)
class CudaState(Record):
    # The folder that /usr/local/cuda ends at.
    default: str | None = None
    toolkits: tuple[Toolkit, ...] = ()
    # Folders of links that dlbox laid out for a distribution's toolkit, and whether each is still whole.
    layouts: Mapping[str, bool] = field(default_factory=dict)
    # The real files behind the main libraries in /usr/local/cuda/lib64.
    libraries: tuple[str, ...] = ()
    # In the loader's order: the first entry for a soname wins.
    loader: tuple[Library, ...] = ()

    @property
    def version(self) -> str | None:
        """The version of the default toolkit."""
        found = next((toolkit.version for toolkit in self.toolkits if toolkit.path == self.default), None)
        return found or versions.upstream((self.default or "").rpartition("-")[2]) or None


@dataclass(frozen=True)
class CudnnInstall(Record):
    version: str
    cuda: int | None
    # "nvidia" (debs), "wheel", "archive", "manual", or "copy" for debs that were kept for another toolkit.
    source: str
    home: str
    # Where each of its files belongs in a toolkit, such as include/cudnn.h, and where that file is.
    files: Mapping[str, str]


@dataclass(frozen=True)
class CudnnState(Record):
    installs: tuple[CudnnInstall, ...] = ()
    # cuDNN's files inside each toolkit folder, with their link targets. A plain file has "".
    placed: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The version in /usr/local/cuda/include, and the file that the loader gives for it.
    header: str | None = None
    resolved: str | None = None
    # Those of its links that lead nowhere.
    dangling: tuple[str, ...] = ()


@dataclass(frozen=True)
class Venv(Record):
    path: str
    # None once its interpreter is gone or has become another Python, or its framework no longer imports.
    python: str | None
    packages: Mapping[str, str]
    # The name of the wheel that dlbox built and installed it from, if any.
    built_wheel: str | None = None
    import_error: str | None = None
    # Whether it has changed since it was put in place, and an import did not end in time.
    is_untried: bool = False
    # Whether pip is kept from replacing its framework.
    is_guarded: bool = True
    # What people had added to the venv before it, and could not be installed in this one.
    not_carried: tuple[str, ...] = ()

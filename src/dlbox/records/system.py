"""A host's operating system, its configuration files and its disks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from dlbox.records.base import Record
from dlbox.text import decode
from dlbox.unknown import Cause, Unknown, Unreadable

T = TypeVar("T")


@dataclass(frozen=True)
class Os(Record):
    id: str
    version: str
    arch: str = "amd64"
    foreign_archs: tuple[str, ...] = ()
    # The host's own id, such as linuxmint, where `id` and `version` are those of the release that it is based on.
    derivative: str | None = None
    # What it calls itself, and the month in which its support ends, as YYYY-MM, if it tells that.
    title: str = ""
    codename: str = ""
    support_end: str | None = None
    # The name and the version of a DGX's system.
    dgx: str | None = None
    is_jetson: bool = False

    @property
    def is_arm(self) -> bool:
        return self.arch in ("arm64", "aarch64")

    @property
    def name(self) -> str:
        return f"{self.id}{self.version}"


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int = 0o644

    @property
    def text(self) -> str:
        return decode(self.content)


@dataclass(frozen=True)
class Disk(Record):
    mount: str
    free_gb: float


@dataclass(frozen=True)
class Filesystem:
    """A local disk that people can write to."""

    mount: str
    size_bytes: int
    free_bytes: int
    is_out_of_inodes: bool = False


@dataclass(frozen=True)
class Display:
    """What X's settings ask for, each with the file that it stands in, and what the host has."""

    # The PCI addresses of its BusID lines.
    addresses: tuple[tuple[str, str], ...] = ()
    naming_nvidia: tuple[str, ...] = ()
    # The addresses of every maker's graphics devices, and whether X has NVIDIA's driver.
    devices: tuple[str, ...] = ()
    has_nvidia_driver: bool = False


@dataclass(frozen=True)
class Room:
    """Whether the disk under a folder can take a file."""

    folder: str
    is_writable: bool
    free_bytes: int
    is_out_of_inodes: bool


@dataclass(frozen=True)
class Account:
    name: str
    home: str


class ByPath(dict[str, T]):
    """
    What was found at the paths that match some patterns. To ask about any other path with `in` or `get` raises
    Unreadable, since nobody has looked there.
    """

    def __init__(self, found: Mapping[str, T], patterns: Iterable[str]) -> None:
        super().__init__(found)
        self._patterns = tuple(patterns)

    def __contains__(self, path: object) -> bool:
        if super().__contains__(path):
            return True
        if path not in self._patterns and not any(fnmatchcase(str(path), pattern) for pattern in self._patterns):
            raise Unreadable(Unknown(str(path), Cause.NOT_ASKED))
        return False

    def get(self, path: str, default: Any = None) -> Any:
        return self[path] if path in self else default  # noqa: SIM401 (this is that method)


@dataclass(frozen=True)
class ScriptResult:
    output: str
    succeeded: bool

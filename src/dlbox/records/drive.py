"""The data drive, and what /etc/fstab says of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Volume:
    """A disk, or something on it."""

    device: str
    kind: str
    blank: bool
    content: str | None
    uuid: str | None
    label: str | None
    mounts: tuple[str, ...]
    # What /etc/fstab may call it, such as LABEL=data.
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class FstabEntry:
    # The line's first field: `source` as it is written, and `device` in the form of a volume's `names`.
    source: str
    device: str
    # Where its folder really is.
    folder: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Drive:
    volumes: tuple[Volume, ...] = ()
    # Where the folder to mount it on really is, and whether that holds files or another filesystem.
    folder: str = ""
    folder_in_use: bool = False
    fstab: tuple[FstabEntry, ...] = ()
    # Where each of some services, such as Docker, really keeps its files.
    service_folders: Mapping[str, str] = field(default_factory=dict)

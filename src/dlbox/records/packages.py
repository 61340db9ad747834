"""Debian packages: those that are installed, those on offer, and where they come from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from dlbox.records.base import Record


@dataclass(frozen=True)
class Package(Record):
    """An installed package. For another architecture, its name ends in that: libnvidia-gl-580:i386."""

    name: str
    version: str
    configured: bool = True
    from_nvidia: bool = False
    transitional: bool = False
    depends: str = ""
    # Whether only some of its files were unpacked.
    half_installed: bool = False
    # Whether someone has put it on hold.
    held: bool = False
    # A relation of its own that does not hold, in apt's words.
    unmet: str | None = None


@dataclass(frozen=True)
class Offer(Record):
    """A package version in one of the host's repositories. `source` is "distro", "nvidia", "ppa" or "backports"."""

    name: str
    version: str
    source: str
    transitional: bool = False
    depends: str = ""
    # Known only for a package of which some version is installed.
    url: str = ""
    size: int = 0
    # Whether it is listed among the distribution's security updates.
    is_security: bool = False
    # What a driver's metapackage of Ubuntu's says of its branch, such as LTSB.
    support: str = ""

    def __str__(self) -> str:
        return f"{self.name}={self.version}"


@dataclass(frozen=True)
class SecurityUpdates:
    """The security updates of the kernel and the driver, as the host's own lists have them."""

    # Oldest first.
    offers: tuple[Offer, ...] = ()
    # By package, how many days ago the list that has it was published.
    days_listed: Mapping[str, int] = field(default_factory=dict)
    # By package and installed version, how many days ago apt first saw a fix for it.
    days_waiting: Mapping[tuple[str, str], int] = field(default_factory=dict)


@dataclass(frozen=True)
class Simulation:
    """What apt's simulation says: each package's old and new version, where "" is none, and the sizes in bytes."""

    packages: dict[str, tuple[str, str]]
    download: int = 0
    disk: int = 0
    # What the packages that it replaces or removes take now.
    replaced: int = 0
    # apt's words, if it refuses.
    refusal: tuple[str, ...] | None = None

    @property
    def is_empty(self) -> bool:
        return not self.packages and self.refusal is None


@dataclass(frozen=True)
class AptSource(Record):
    """One enabled repository line, or one URI and suite of a deb822 stanza."""

    file: str
    uri: str
    suite: str
    components: tuple[str, ...]
    # Under their deb822 names, in lower case.
    options: Mapping[str, str]
    # Who publishes it, such as Debian, if apt has fetched its list.
    origin: str | None = None

    @property
    def place(self) -> str:
        """Its URL without the scheme and the login."""
        return re.sub(r"^[\w+-]+:(//([^/]*@)?)?", "", self.uri)

"""What a step needs to have read of a host, beyond what every snapshot has."""

from dataclasses import dataclass
from enum import Enum


class Extra(Enum):
    """The parts of a `Machine` that take time to read, and that few steps need."""

    DOCKER = "docker"
    DRIVE = "drive"
    NSIGHT = "nsight"
    RECENT = "recent"
    WORKLOAD = "workload"


@dataclass(frozen=True)
class Reads:
    """What a step asks a snapshot to read. `files` and `links` are paths, or patterns as a shell takes them."""

    files: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    extras: tuple[Extra, ...] = ()

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(
            tuple(dict.fromkeys(self.files + other.files)),
            tuple(dict.fromkeys(self.links + other.links)),
            tuple(dict.fromkeys(self.extras + other.extras)),
        )

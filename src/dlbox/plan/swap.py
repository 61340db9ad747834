"""How a host gets from a driver that works to another one, without CUDA being left dead in between."""

from dataclasses import dataclass
from enum import Enum


class Route(Enum):
    # The new module is loaded in place of the old one, in the same transaction.
    RELOAD = "reload"
    REBOOT = "reboot"
    WAIT = "wait"


@dataclass(frozen=True)
class Swap:
    route: Route
    # For one that waits: why, and whether it would go ahead now if a reboot were allowed.
    reason: str = ""
    lacks_only_consent: bool = False

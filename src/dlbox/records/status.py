"""What `dlbox status` knows of a host."""

from dataclasses import dataclass

from dlbox.records.driver import DriverState
from dlbox.records.hardware import Gpu
from dlbox.records.health import SmiReport
from dlbox.records.usage import Usage


@dataclass(frozen=True)
class HostStatus:
    """The least that tells who is using a host, and whether it can be rebooted."""

    # The GPUs that are this host's to use.
    cards: tuple[Gpu, ...]
    driver: DriverState
    smi: SmiReport
    usage: Usage

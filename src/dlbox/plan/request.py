"""The question that each part of the plan answers."""

from collections.abc import Callable
from dataclasses import dataclass

from dlbox.catalog import OsRelease
from dlbox.machine import Machine
from dlbox.plan.cards import Cards
from dlbox.plan.offers import Offers
from dlbox.plan.stack import Conflict
from dlbox.settings import Settings

SOURCES = {"distro": "the distribution", "nvidia": "NVIDIA's repository"}


@dataclass(frozen=True)
class Request:
    machine: Machine
    settings: Settings
    release: OsRelease
    cards: Cards
    # Asking a host's repositories takes seconds, so it is called only once adoption has failed.
    offers: Callable[[], Offers]
    # The checksum of a file on the controller, given the setting that names it and its path.
    digest: Callable[[str, str], str]

    def none_offered(self, text: str) -> Conflict:
        missing = self.offers().missing
        return Conflict(f"{text} {missing}" if missing else text)


def refuse_setting(key: str, value: object, problem: str) -> Conflict:
    return Conflict(f"dlbox_{key} asks for {value}, but {problem}. Change the setting, or remove it.")

"""
What a round of updates writes down.

- `/var/lib/dlbox-round/record.json` has `format` (1), the `host`'s id, its `goal`, `is_proven`, and the latest of the
  `trials` of each host of its kind. `lists/`, beside it, has apt's lists while the host has a goal.
- `~/.local/share/dlbox/rounds/*.json`, on the controller, has `format` (2) and the `trials` of an inventory. Files of
  format 1 are taken over.
- `/var/lib/dlbox-holds/ID` is a link for each hold, owned by its user. Its target has the format (1), the end, any
  process, and the reason.
- `/var/lib/dlbox/kernel-trial` has the line `format 1`, and then the kernel on trial and its fall-back.

A goal has its `round`, when that was `begun`, its `kind` and its `target`. A trial has its `host`, `name`, `serial`,
`goal`, `stage`, `is_canary`, `runs` and `cause`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class Target:
    """The versions that a host is to end up with. A host with no card has no driver."""

    driver: str | None = None
    kernel: str | None = None

    def __str__(self) -> str:
        parts = (self.driver and f"driver {self.driver}", self.kernel and f"kernel {self.kernel}")
        return " with ".join(filter(None, parts)) or "the newest packages"


@dataclass(frozen=True)
class Goal:
    """A target within one round. Hosts with the same goal follow one canary."""

    # The name of the run that began the round, and when that was.
    round: str
    begun: int
    kind: str
    target: Target


class Stage(Enum):
    TRYING = "trying"
    PASSED = "passed"
    FAILED = "failed"
    # It has failed, and has its old versions again.
    TAKEN_BACK = "taken back"
    # It ended with no verdict on the update.
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Trial:
    """One host's attempt at a goal. Of two for the same host, the one with the higher `serial` is the later."""

    host: str
    name: str
    serial: int
    goal: Goal
    stage: Stage
    is_canary: bool = False
    # The runs that have changed the host for it, oldest first.
    runs: tuple[str, ...] = ()
    cause: str = ""

    def is_of(self, kind: str) -> bool:
        """Whether it bears on hosts of that kind. The kinds in the controller's files of format 1 name no module."""
        return f"{kind},".startswith(f"{self.goal.kind},")

    @property
    def is_open(self) -> bool:
        """Whether the host may have an update that has not passed."""
        return self.stage in (Stage.TRYING, Stage.FAILED)

    @property
    def has_failed(self) -> bool:
        """Whether the update failed on the host, which may have been taken back since."""
        return self.stage in (Stage.FAILED, Stage.TAKEN_BACK)


@dataclass(frozen=True)
class HostRecord:
    """What one host keeps. `host` is a random id, which a change of its name leaves as it is."""

    host: str = ""
    goal: Goal | None = None
    # Whether a canary has passed with that goal.
    is_proven: bool = False
    # The latest trial of each host of its kind, since one that an update has killed cannot tell of its own.
    trials: tuple[Trial, ...] = ()
    format: int = 1


def latest(trials: Iterable[Trial]) -> dict[str, Trial]:
    """The latest trial of each host, by its id."""
    found: dict[str, Trial] = {}
    for trial in trials:
        if trial.host not in found or trial.serial > found[trial.host].serial:
            found[trial.host] = trial
    return found

"""How a run has gone on one host, for its summary and its exit status."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

from dlbox.checks import Finding
from dlbox.errors import Deferred, HostError, Unhealthy
from dlbox.plan.stack import Conflict, Stack
from dlbox.records.machine import Machine
from dlbox.settings import Settings, SettingsError
from dlbox.steps.context import PutOff, Step
from dlbox.text import printable

# The errors that stop one host and let the others go on.
STOPS = (Conflict, HostError, SettingsError)


class Ending(Enum):
    # Nothing was changed.
    REFUSED = "refused"
    FAILED = "failed"
    DEFERRED = "deferred"
    NEEDS_ATTENTION = "needs attention"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Stop:
    """Why the work on a host ended early."""

    ending: Ending
    reason: str
    # Whether the work would have gone on, had it been allowed to reboot.
    needs_consent: bool = False

    @classmethod
    def of(cls, error: Exception, *, has_changed: bool) -> "Stop":
        if isinstance(error, Deferred):
            return cls(Ending.DEFERRED, str(error), error.needs_consent)
        if isinstance(error, Unhealthy):
            return cls(Ending.NEEDS_ATTENTION, str(error))
        return cls(Ending.FAILED if has_changed else Ending.REFUSED, str(error))

    @property
    def is_deferral(self) -> bool:
        return self.ending is Ending.DEFERRED

    def __str__(self) -> str:
        return printable(f"{self.ending.value}. {self.reason}")


@dataclass(frozen=True)
class LastSeen:
    """The state that an operation left a host in, and the stack that it was working towards."""

    machine: Machine
    stack: Stack | None
    settings: Settings


@dataclass
class Outcome:
    # The steps that have been begun, in order, and those of them that have changed anything.
    begun: list[Step] = field(default_factory=list)
    changed: list[Step] = field(default_factory=list)
    # The changes that have been begun, in words.
    made: list[str] = field(default_factory=list)
    # The names of a playbook's other operations that have changed the host, or in a dry run would.
    others: list[str] = field(default_factory=list)
    # The step that was begun and not finished.
    unfinished: Step | None = None
    stop: Stop | None = None
    # Whether it was passed over, since dlbox_manage is False.
    is_watched: bool = False
    # Whether it has an error that has not stopped it.
    needs_attention: bool = False
    # The stops that the playbook has said to ignore.
    ignored: list[Stop] = field(default_factory=list)
    # What the steps found before they changed anything.
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    last_seen: LastSeen | None = None
    # The work that is left for a later run.
    put_off: list[PutOff] = field(default_factory=list)
    # Whether a driver that worked has been replaced, and whether those who are logged in have been warned of that.
    has_swapped: bool = False
    has_warned: bool = False
    # Whether that swap has yet to finish or go back, which neither the window nor a warning may put off.
    is_swapping: bool = False
    # The reboot of the controller itself, which must wait until the run has ended.
    last_act: Callable[[], None] | None = None

    @property
    def has_error(self) -> bool:
        return self.needs_attention or bool(self.stop and not self.stop.is_deferral)

    @property
    def needs_consent(self) -> bool:
        """Whether the same command, if it were allowed to reboot, would do work that now waits."""
        return any(one.needs_consent for one in filter(None, (self.stop, *self.put_off)))

    @property
    def waits(self) -> bool:
        return self.is_deferred or bool(self.put_off)

    @property
    def is_deferred(self) -> bool:
        return bool(self.stop and self.stop.is_deferral)

    def begin(self, step: Step) -> None:
        self.begun.append(step)
        self.unfinished = step

    def finish(self) -> None:
        self.unfinished = None

    def stopped(self, stop: Stop) -> None:
        """Record why the host has stopped, unless it had stopped already."""
        self.stop = self.stop or stop

    def ignore_stop(self) -> None:
        if self.stop:
            self.ignored.append(self.stop)
        self.stop = None

    def try_again(self) -> None:
        self.stop = None

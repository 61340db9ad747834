"""What keeps a host from being rebooted besides the jobs on its cards: holds, other work and its scheduler."""

from dataclasses import dataclass
from datetime import datetime, timezone

from dlbox.records.base import Record
from dlbox.unknown import Unknown

# The reason with which dlbox drains a Slurm node, and by which it knows the drain as its own.
DRAIN_REASON = "dlbox update"
_EPOCH = datetime.fromtimestamp(0, timezone.utc)


def moment(time: datetime) -> str:
    return time.strftime("%a %d %b %H:%M")


@dataclass(frozen=True)
class Hold(Record):
    name: str
    user: str
    reason: str
    until: datetime
    # It ends sooner if this process does.
    pid: int | None = None

    def __str__(self) -> str:
        end = f"while process {self.pid} runs, at most until" if self.pid else "until"
        return f'{self.user}\'s hold ("{self.reason}", {end} {moment(self.until)})'


@dataclass(frozen=True)
class Holds:
    """The holds that users have placed with dlbox-hold. The times are in the host's own zone."""

    now: datetime = _EPOCH
    in_force: tuple[Hold, ...] = ()
    # The names of all the holds that were there, even those that have ended.
    seen: tuple[str, ...] = ()


@dataclass(frozen=True)
class Work:
    """Something other than a GPU's job that a reboot would break."""

    words: str
    pid: int | None = None
    container: str | None = None
    # Whether it may start a job at any moment, as a sweep or a queue does.
    starts_jobs: bool = False


@dataclass(frozen=True)
class SlurmNode:
    name: str
    # As scontrol joins them, such as IDLE and DRAIN.
    states: frozenset[str]
    reason: str = ""
    jobs: tuple[str, ...] = ()
    # How many days the longest of them may run or has run, rounded up. It is 0 if all are under a day.
    longest_job_days: int = 0

    @property
    def is_drained(self) -> bool:
        """Whether Slurm will start no new job on it, even after a reboot."""
        return "DRAIN" in self.states or "FAIL" in self.states or (self.is_down and self.reason != "Not responding")

    @property
    def is_down(self) -> bool:
        return "DOWN" in self.states

    @property
    def is_drained_by_dlbox(self) -> bool:
        return "DRAIN" in self.states and self.reason == DRAIN_REASON


@dataclass(frozen=True)
class Workload:
    work: tuple[Work, ...] = ()
    # None on a host that does not run slurmd.
    slurm: SlurmNode | Unknown | None = None
    # The terminals on which someone other than the controller's user is logged in, busy or not.
    terminals: tuple[str, ...] = ()
    # What users are being told at login about an update that waits.
    notice: str = ""

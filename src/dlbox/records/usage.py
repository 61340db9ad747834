"""Who uses what on a host. `dlbox.checks.in_use` answers every question about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from dlbox.durations import in_words
from dlbox.records.base import Record
from dlbox.records.people import Holds, Workload
from dlbox.text import several
from dlbox.unknown import Cause, Unknown

# The programs that only watch the cards, by their names in /proc.
MONITORS = ("nvidia-smi", "nvidia-settings", "nvtop", "nvitop", "dlbox-trial")
# The gap in what a user other than root can see.
NEEDS_SUDO = Unknown("other users' open files", Cause.NOT_ALLOWED, "it takes sudo")


@dataclass(frozen=True)
class Activity(Record):
    """Which boot this is, and who is changing the host."""

    boot_id: str | None = None
    # The last dlbox run to change the host since it booted, and its connection's process if that still lives.
    last_run: str | None = None
    run_pid: str | None = None
    changing: bool = False
    # Who holds dpkg's lock.
    dpkg: str | None = None
    # What the system answered, if it has refused the last reboot that dlbox asked for.
    reboot_refusal: str | None = None


@dataclass(frozen=True)
class Job(Record):
    """A tree of processes that hold a card. One of a desktop, such as a browser, has `computes` False."""

    pid: int
    name: str
    computes: bool = True
    user: str | None = None
    # PCI addresses, or device files where the driver does not tell.
    cards: tuple[str, ...] = ()
    seconds: int | None = None
    command: str | None = None
    container: str | None = None
    # Its other processes, such as data loaders.
    workers: tuple[int, ...] = ()

    @property
    def pids(self) -> tuple[int, ...]:
        return (self.pid, *self.workers)

    def __str__(self) -> str:
        cards = " and ".join(card.removeprefix("0000:") for card in self.cards)
        parts = (
            self.user and f"of {self.user}",
            cards and f"on {cards}",
            self.seconds is not None and f"for {in_words(self.seconds)}",
            self.container and f"in container {self.container}",
            self.command and f"running `{self.command}`",
        )
        return f"{self.name} ({', '.join([str(self.pid), *(part for part in parts if part)])})"


@dataclass(frozen=True)
class Holders:
    """Whoever has a card open."""

    jobs: tuple[Job, ...] = ()
    # The processes that only keep or watch a card, such as a login screen or nvidia-persistenced.
    system_pids: tuple[int, ...] = ()
    # Those of them that dlbox cannot stop and start again, by name. They keep the module loaded.
    unstoppable: tuple[str, ...] = ()
    # The addresses of the cards that are at work, whether or not it can be seen for whom.
    loaded_cards: tuple[str, ...] = ()
    # Why there may be more, as for a user who cannot see everyone's open files.
    gap: Unknown | None = None

    def without_desktop_of(self, user: str) -> "Holders":
        """A copy in which that user's browsers and players count as the system's processes, and not as jobs."""
        own = [job for job in self.jobs if job.user == user and not job.computes]
        jobs = tuple(job for job in self.jobs if job not in own)
        return replace(self, jobs=jobs, system_pids=(*self.system_pids, *(pid for job in own for pid in job.pids)))


class Via(Enum):
    """How something comes to use a path."""

    # A process runs it, has it open or mapped, or works in it.
    OPEN = "open"
    COMMAND = "command"
    VARIABLE = "variable"
    LINK = "link"
    MOUNT = "mount"
    ENVIRONMENT = "environment"
    LOGIN_SCRIPT = "login script"
    PROJECT = "project"


@dataclass(frozen=True)
class Reference:
    """One use of a path. Files and folders are identified as "DEVICE:INODE", since one can have many names."""

    via: Via
    # A process's name, or the path of the link, the environment or the script.
    holder: str
    # The link or the file that it names, and everything that it passes through or lies in.
    leads_through: frozenset[str]
    pid: int | None = None
    # For a link, the folders that it lies in itself.
    lies_in: frozenset[str] = frozenset()


@dataclass(frozen=True)
class References:
    """Whatever may be using the paths that were asked about."""

    found: tuple[Reference, ...] = ()
    # For each path that was asked about: what it is, and what it leads to.
    itself: Mapping[str, str] = field(default_factory=dict)
    target: Mapping[str, str] = field(default_factory=dict)
    unseen_processes: tuple[Unknown, ...] = ()
    unseen_homes: tuple[Unknown, ...] = ()
    # By the name of a shared venv, an environment that stood on it and can be neither found nor known to be gone.
    unseen_environments: Mapping[str, Unknown] = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    """The one reading of who uses what. The parts that take time are read only for those who ask."""

    holders: Holders | Unknown = field(default_factory=Holders)
    activity: Activity | Unknown = field(default_factory=Activity)
    workload: Workload | Unknown = field(default_factory=Workload)
    references: References | Unknown = field(default_factory=References)
    holds: Holds | Unknown = field(default_factory=Holds)


def name_jobs(jobs: Sequence[Job]) -> str:
    return several([str(job) for job in jobs])

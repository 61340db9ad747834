"""What a round asks of each host, and what it is told."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol, TypeVar

from dlbox.rollout.records import HostRecord, Target

T = TypeVar("T")


class State(Enum):
    DONE = "done"
    READY = "ready"
    WAITING = "waiting"
    FAILED = "failed"


@dataclass(frozen=True)
class UpdateStatus:
    """Where one host stands with the update. `words` follow its state in a sentence, such as `for a reboot`."""

    state: State
    words: str = ""
    # Hosts of one kind have the same OS, cards and kind of driver. It is "" if the host could not be read.
    kind: str = ""
    # What the archive offers it, and whether it has that installed already.
    target: Target | None = None
    has_target: bool = False
    # Whether the round has anything left to do on it, now or later.
    has_work: bool = False
    # Whether the packages have been installed, so that at most a reboot and the benchmark are left.
    has_update: bool = False
    # Whether its people or its window are in the way, or would be in the way of a canary's benchmark.
    is_busy: bool = False
    # When its holds and its window let it go, in its own time, and in seconds from now.
    earliest: str = ""
    seconds_to_earliest: float = 0
    # Whether the update includes a reboot, for which more must have ended than the GPUs' jobs.
    reboots: bool = False
    # Whether it waits only because it may not be rebooted.
    needs_consent: bool = False
    # Whether it can begin now, and will then come to work that needs that consent.
    will_need_consent: bool = False
    # Whether it is the controller, and whether it waits for the end of this run in order to reboot.
    is_controller: bool = False
    ends_run: bool = False
    # Whether it is a Slurm node that should be drained when its turn comes, and whether dlbox has drained it.
    wants_drain: bool = False
    is_drained: bool = False
    # Whether CUDA, a card or a new kernel is known to fail on it.
    has_failed: bool = False
    # Whether this run has changed it, and the runs of its trial that an undo would have to reverse.
    changed: bool = False
    runs: tuple[str, ...] = ()
    preview: list[str] = field(default_factory=list)

    @property
    def waits_for_people(self) -> bool:
        return self.state is State.WAITING and (self.is_busy or self.needs_consent)


class Member(Protocol):
    """One host. Each method raises HostError if it cannot do its work."""

    name: str

    def read_record(self) -> HostRecord: ...

    def write_record(self, record: HostRecord) -> None:
        """Store the record on the host. One with no goal also lets go of what `fix_target` has kept."""

    def survey(self, *, is_fixed: bool) -> UpdateStatus:
        """
        Work out whether the host needs the update and can take it now, without changing it. With `is_fixed`, that is
        against the archive that `fix_target` has kept, and otherwise against today's.
        """

    def fix_target(self) -> None:
        """Keep the archive as the last survey saw it, with the packages, so that the update can come weeks later."""

    def is_free(self, status: UpdateStatus) -> bool:
        """A quick look at whether what it waited for is out of the way."""

    def update(self, target: Target, runs: Sequence[str], *, is_canary: bool) -> UpdateStatus:
        """Take it to the target, and read that back. A canary is measured even if its stack has not changed."""

    def take_back(self, runs: Sequence[str]) -> None:
        """Undo those runs, the latest first, and leave a kernel that has failed its trial."""

    def set_drain(self, is_drained: bool) -> None:
        """Drain its Slurm node, or put it back into service."""

    def show_notice(self, status: UpdateStatus) -> None:
        """Tell its users at login that the update waits for them, or stop telling them."""


class Visit(Protocol):
    """
    Run `action` on the named hosts, or on all, at once, and give the answers by name. For a host that cannot be
    reached, or stops, the answer is what `failure` makes of the cause.
    """

    def __call__(
        self, action: Callable[[Member], T], failure: Callable[[str], T], names: Collection[str] | None = None
    ) -> dict[str, T]: ...

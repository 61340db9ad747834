"""One host within one run: a reader of the host, the state of the present operation, and the outcome."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dlbox.checks.driver import describe_mismatch
from dlbox.records.machine import Machine
from dlbox.remote.shell import Connection, Terms
from dlbox.resources import Change
from dlbox.resources.base import Detail
from dlbox.session.outcome import LastSeen, Outcome
from dlbox.session.reader import Reader
from dlbox.settings import Settings
from dlbox.steps.context import Step
from dlbox.unknown import if_known


@dataclass(frozen=True)
class Operation:
    """What a comparison must know besides the host."""

    # The changes that have been previewed and not made, and whether other people's operations come before.
    coming: list[Change] = field(default_factory=list)
    after_others: bool = False
    # Whether apt's servers are to be left alone, where that can be done.
    is_offline: bool = False
    # The steps that it has still to finish.
    ahead: list[Step] = field(default_factory=list)


@dataclass
class Peers:
    """The hosts of one run."""

    # Those that are still in the run, and all that it was started on.
    active: Callable[[], Iterable["Session"]] = list
    chosen: Callable[[], Iterable["Session"]] = list
    # By the name that was given, if any, the choice of the run that they all undo.
    undo_targets: dict[str | None, Any] = field(default_factory=dict)
    # For each host whose undo has ended, the names of its finished undos.
    closed_undos: dict[str, list[str]] = field(default_factory=dict)


class Session:
    def __init__(
        self, connection: Connection, data: Mapping[str, Any], peers: Peers, detail: Detail = Detail()
    ) -> None:
        self.connection, self.name, self.peers = connection, connection.name, peers
        # A change to these terms takes effect at the next `start_afresh`.
        self.terms = Terms()
        self.reader = Reader(connection, data, self.warn, self.terms)
        self.operation = Operation()
        self.outcome = Outcome()
        self.detail = detail

    @property
    def settings(self) -> Settings:
        return self.reader.settings

    @property
    def machine(self) -> Machine:
        return self.reader.machine

    def start_afresh(self, data: Mapping[str, Any] | None = None, *, acts: bool = False) -> None:
        """
        Drop all that was read and chosen, as when someone else may have changed the host, or its settings. `acts` says
        that the run may change the host, which may then keep slow answers in memory.
        """
        data = self.reader.data if data is None else data
        self.reader = Reader(self.connection, data, self.warn, self.terms, may_remember=acts)

    def begin(self, operation: Operation) -> None:
        self.operation = operation

    def begin_new_outcome(self) -> None:
        self.outcome = Outcome()

    def remember_state(self) -> None:
        """Keep the host's present state for the summary, if a stack has been chosen for it."""
        if stacks := list(self.reader.stacks.values()):
            self.outcome.last_seen = LastSeen(self.machine, stacks[-1], self.settings)

    @property
    def dead_cuda(self) -> str | None:
        """Why no CUDA program can start, if the host was last seen with libraries that do not match its module."""
        machine = self.reader.last_machine
        state = if_known(lambda: machine.driver) if machine else None
        return describe_mismatch(state) if state and state.is_mismatched else None

    def say(self, text: str, level: str = "info") -> None:
        """Log a note, unless it has been logged in this run already."""
        if text not in self.outcome.notes:
            self.outcome.notes.append(text)
            self.connection.log(text, level)

    def warn(self, text: str) -> None:
        self.say(text, "warning")

"""
What is known of a round: each host's goal, and each host's latest trial.

It is pieced together from every host that answers and from the controller, and written back to them. So any controller
continues the same round, and a canary that has died is remembered by the others.
"""

import secrets
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Protocol

from dlbox.rollout.member import Member, Visit
from dlbox.rollout.records import Goal, HostRecord, Stage, Trial, latest


class ControllerCopy(Protocol):
    def read(self) -> list[Trial]: ...

    def write(self, trials: Iterable[Trial]) -> None: ...


class Ledger:
    def __init__(self, visit: Visit, copy: ControllerCopy, now: Callable[[], float]) -> None:
        self._visit, self._copy, self._now = visit, copy, now
        answers: dict[str, HostRecord | str] = visit(lambda host: host.read_record(), str)
        # Every host that was asked, and the cause for each whose record could not be read.
        self.names = list(answers)
        self.unread = {name: one for name, one in answers.items() if isinstance(one, str)}
        self._stored = {name: one for name, one in answers.items() if not isinstance(one, str)}
        self._on_controller = latest(copy.read())
        on_hosts = (trial for record in self._stored.values() for trial in record.trials)
        self.trials = latest((*self._on_controller.values(), *on_hosts))
        self.goals = {name: record.goal for name, record in self._stored.items() if record.goal}
        self._proven = {record.goal for record in self._stored.values() if record.is_proven}
        self._proven |= {one.goal for one in self.trials.values() if one.is_canary and one.stage is Stage.PASSED}
        # Whether another run has been seen to write since this was read.
        self._is_outdated = False
        self._ids = self._identify()
        self._names = {host: name for name, host in self._ids.items()}

    def _identify(self) -> dict[str, str]:
        """
        Give each host that answered its id. One with none of its own, such as one that was reinstalled, takes that of
        the trial with its name, or else a new one.
        """
        ids: dict[str, str] = {}
        taken = {record.host for record in self._stored.values()}
        unclaimed = {trial.name: host for host, trial in self.trials.items() if host not in taken}
        # Of hosts with copies of one disk, the one that the trial names keeps the id.
        owners = {record.host: name for name, record in reversed(self._stored.items())}
        for name, record in self._stored.items():
            if record.host in self.trials and self.trials[record.host].name == name:
                owners[record.host] = name
        for name, record in self._stored.items():
            is_own = record.host and owners[record.host] == name
            ids[name] = record.host if is_own else unclaimed.get(name) or secrets.token_hex(8)
        return ids

    def trial_of(self, name: str) -> Trial | None:
        return self.trials.get(self._ids.get(name, ""))

    def name_of(self, trial: Trial) -> str | None:
        """What its host is called today, if that has answered."""
        return self._names.get(trial.host)

    def is_proven(self, goal: Goal) -> bool:
        return goal in self._proven

    def begin(self, name: str, *, is_canary: bool, runs: tuple[str, ...]) -> None:
        self.note(Trial(self._ids[name], name, 0, self.goals[name], Stage.TRYING, is_canary, runs))

    def note(self, trial: Trial) -> None:
        """Make this the latest trial of its host. The serial is a time, unless a controller's clock is behind."""
        earlier = self.trials.get(trial.host)
        serial = max(int(self._now() * 1000), earlier.serial + 1 if earlier else 0)
        self.trials[trial.host] = replace(trial, serial=serial)
        if trial.is_canary and trial.stage is Stage.PASSED:
            self._proven.add(trial.goal)

    def is_outdated(self) -> bool:
        """Whether another run has written anything since this ledger was read."""
        self._catch_up(self._stored)
        return self._is_outdated

    def _catch_up(self, names: Collection[str]) -> None:
        """Take in what other runs have written to the controller and to those hosts, so that it is not overwritten."""
        theirs = list(self._copy.read())
        self._is_outdated |= latest(theirs) != self._on_controller
        self._on_controller = latest(theirs)
        for name, record in self._visit(lambda host: host.read_record(), lambda _: None, list(names)).items():
            if record and record != self._stored[name]:
                self._is_outdated, self._stored[name] = True, record
                theirs += record.trials
                self.goals.pop(name, None)
                if record.goal:
                    self.goals[name] = record.goal
                if record.is_proven:
                    self._proven.add(record.goal)
        self.trials = latest((*self.trials.values(), *theirs))

    def save(self, kinds: dict[str, str]) -> dict[str, str]:
        """Write whatever has changed, and give the cause for each host that could not be written to."""
        self._catch_up(self._records_to_write(kinds))
        if self.trials != self._on_controller:
            self._copy.write(self.trials.values())
            self._on_controller = dict(self.trials)
        wanted = self._records_to_write(kinds)

        def write(host: Member) -> str:
            host.write_record(wanted[host.name])
            self._stored[host.name] = wanted[host.name]
            return ""

        return {name: cause for name, cause in self._visit(write, str, wanted).items() if cause}

    def _records_to_write(self, kinds: dict[str, str]) -> dict[str, HostRecord]:
        by_kind: dict[str, list[Trial]] = {}
        for _, trial in sorted(self.trials.items()):
            by_kind.setdefault(trial.goal.kind, []).append(trial)
        wanted = {}
        for name in self._stored:
            goal, stored = self.goals.get(name), self._stored[name]
            trials = tuple(by_kind.get(kinds[name], ())) if kinds.get(name) else stored.trials
            record = HostRecord(self._ids[name], goal, goal is not None and goal in self._proven, trials)
            if record != stored and (goal or trials or stored.host):
                wanted[name] = record
        return wanted

"""The order of a round: who is stopped, who is a canary, and who waits for whom."""

from collections.abc import Mapping
from dataclasses import dataclass

from dlbox.rollout.goals import has_failed_with
from dlbox.rollout.ledger import Ledger
from dlbox.rollout.member import State, UpdateStatus
from dlbox.rollout.records import Goal, Stage, Trial


@dataclass(frozen=True)
class Order:
    """Answers who may go next from the round's present state, and changes nothing."""

    ledger: Ledger
    hosts: Mapping[str, UpdateStatus]
    goals: Mapping[str, Goal]

    def stoppers(self, name: str) -> list[Trial]:
        """The trials that keep a host from going: those of its kind that are lost, or have failed with its target."""
        status = self.hosts[name]
        return [one for one in self.troubles() if one.is_of(status.kind) and self._stops(one, status)]

    def troubles(self) -> list[Trial]:
        """The trials that have not ended well."""
        return [one for one in self.ledger.trials.values() if one.stage not in (Stage.PASSED, Stage.WITHDRAWN)]

    def _stops(self, trial: Trial, status: UpdateStatus) -> bool:
        name = self.ledger.name_of(trial)
        own = self.hosts[name] if name else None
        if trial.is_open and (own is None or own.state is State.FAILED):
            return True
        # A failed host that still has the update is tested again. One that has been rid of it is not given it again.
        is_rid_of_it = trial.stage is Stage.TAKEN_BACK or (own is not None and not own.has_target)
        return is_rid_of_it and has_failed_with(trial, status)

    def leaders(self) -> dict[str, list[str]]:
        """For each host that has work and is not stopped, the hosts that must pass before it. A canary has none."""
        by_goal: dict[Goal, list[str]] = {}
        for name, goal in self.goals.items():
            if self.hosts[name].state is not State.FAILED:
                by_goal.setdefault(goal, []).append(name)
        found: dict[str, list[str]] = {}
        for goal, names in by_goal.items():
            if not (working := [name for name in names if self.has_work(name)]) or self.stoppers(names[0]):
                continue
            first = self._suspects(goal.kind)
            if not first and not self.ledger.is_proven(goal):
                first = [min(names, key=self._rank)]
            found |= {name: [] if name in first else first for name in (*working, *set(first) & set(names))}
        return found

    def has_work(self, name: str) -> bool:
        trial = self.ledger.trial_of(name)
        return self.hosts[name].has_work or bool(trial and trial.is_open)

    def _suspects(self, kind: str) -> list[str]:
        """The hosts of a kind whose update has failed. Each must pass before any other goes."""
        failed = (one for one in self.troubles() if one.stage is Stage.FAILED and one.is_of(kind))
        return [name for name in map(self.ledger.name_of, failed) if name]

    def _rank(self, name: str) -> tuple[object, ...]:
        """
        Order the candidates for canary. A host that was updated and has not passed comes first, so that a bad update
        does not spread. Then come those that can go soonest, and among those, the ones that have the update already.
        """
        one, trial = self.hosts[name], self.ledger.trial_of(name)
        has_begun = bool(trial and trial.is_open) or (one.has_failed and one.has_update)
        is_stuck = one.needs_consent and not one.has_update
        return (
            not has_begun,
            one.has_failed,
            is_stuck,
            one.seconds_to_earliest,
            one.is_busy,
            one.is_controller,
            not one.has_update,
        )

    def is_canary(self, name: str) -> bool:
        """Whether a host whose turn has come must prove the update for others."""
        trial = self.ledger.trial_of(name)
        return not self.ledger.is_proven(self.goals[name]) or bool(trial and trial.stage is Stage.FAILED)

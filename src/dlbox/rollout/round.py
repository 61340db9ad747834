"""A round of updates: who goes when. Each run works out from the hosts' own records how far the round has come."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from dlbox.rollout import goals
from dlbox.rollout.ledger import ControllerCopy, Ledger
from dlbox.rollout.member import Member, State, UpdateStatus, Visit
from dlbox.rollout.order import Order
from dlbox.rollout.records import Stage, Trial


class Clock(Protocol):
    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class Options:
    run: str
    # How many hosts are updated at once, and how many Slurm nodes are drained at once.
    batch: int = 3
    # Whether the failures of earlier runs are to be set aside.
    retries: bool = False


class Round:
    """One run's part in a round of updates. Making one only looks at the hosts, and `run` changes them."""

    def __init__(
        self, visit: Visit, copy: ControllerCopy, clock: Clock, say: Callable[[str], None], options: Options
    ) -> None:
        self._visit, self._clock, self._say, self._options = visit, clock, say, options
        self._copy, self.ledger = copy, Ledger(visit, copy, clock.time)
        if options.retries:
            self._withdraw_failures()
        self._survey()
        self.canaries: set[str] = set()
        # The hosts that have newly failed in this run, after which no other is begun.
        self._halted_by: list[str] = []

    def _withdraw_failures(self) -> None:
        """Set aside the trials that have failed, and the unfinished ones of hosts that no longer answer."""
        for trial in list(self.ledger.trials.values()):
            is_lost = trial.stage is Stage.TRYING and not self.ledger.name_of(trial)
            if is_lost or trial.has_failed:
                self.ledger.note(replace(trial, stage=Stage.WITHDRAWN))

    def _survey(self) -> None:
        assigned = goals.assign(self._visit, self.ledger, self._options.run, self._clock.time())
        self.hosts, self.goals, self._fixed = assigned.hosts, assigned.goals, assigned.fixed
        self.order = Order(self.ledger, self.hosts, self.goals)

    def _follow_other_runs(self) -> None:
        """Start again from the hosts' records if another admin, or the next run from cron, has moved the round on."""
        if self.ledger.is_outdated():
            earlier, self.ledger = self.hosts, Ledger(self._visit, self._copy, self._clock.time)
            self._survey()
            for name, one in self.hosts.items():
                self.hosts[name] = replace(one, changed=earlier[name].changed)
            self._fix_targets()

    def run(self, patience: float) -> None:
        """Update every host that can go, and wait up to `patience` seconds for the busy ones."""
        deadline = self._clock.time() + patience
        self._fix_targets()
        self._notify()
        taken: set[str] = set()
        while not self._must_stop():
            self._follow_other_runs()
            if batch := self._next_batch(taken):
                self._update_batch(batch)
                taken.update(batch)
            elif freed := self._wait(deadline, min(60, max(1, patience / 200))):
                taken -= freed
            else:
                break
        if patience and not self._must_stop():
            self._follow_other_runs()
        self._set_drains()
        self._release_goals()
        self._notify()

    def _must_stop(self) -> bool:
        """Whether a host has newly failed, or the controller waits for the end of this run in order to reboot."""
        return bool(self._halted_by) or any(one.ends_run for one in self.hosts.values())

    def _attempt(self, action: Callable[[Member], None], names: Collection[str]) -> dict[str, str]:
        """Run `action` on those hosts, and give the cause of each one's failure, which is empty if it succeeded."""

        def attempt(host: Member) -> str:
            action(host)
            return ""

        return self._visit(attempt, str, names)

    def _fix_targets(self) -> None:
        """Have each host fetch its update and record its goal before any is changed, so that all get the same."""
        going = self.order.leaders()
        begun = {self.goals[name] for name in going}
        for name in [name for name in self.goals if name not in self._fixed and self.goals[name] not in begun]:
            del self.goals[name]
        new = [name for name in self.goals if name not in self._fixed]
        # A record must never name one goal while the host keeps the archive of another.
        self.ledger.goals = {name: goal for name, goal in self.goals.items() if name in self._fixed}
        causes = self._save()
        if new:
            self._say(f"fetching the update on {', '.join(new)}")
        causes |= self._attempt(lambda host: host.fix_target(), [name for name in new if name not in causes])
        self.ledger.goals = {name: goal for name, goal in self.goals.items() if not causes.get(name)}
        self._fail({name: cause for name, cause in (causes | self._save()).items() if cause and name in self.goals})

    def _save(self) -> dict[str, str]:
        return self.ledger.save({name: one.kind for name, one in self.hosts.items()})

    def _fail(self, causes: dict[str, str]) -> None:
        for name, cause in causes.items():
            self.hosts[name] = replace(self.hosts[name], state=State.FAILED, words=cause)

    def _turns(self) -> list[str]:
        """The hosts that wait for no other."""
        return [] if self._halted_by else [name for name, first in self.order.leaders().items() if not first]

    def _next_batch(self, taken: Collection[str]) -> list[str]:
        """The hosts to update next: canaries before the others, and the controller last."""
        self._set_drains()
        free = [name for name in self._turns() if name not in taken and self._can_go(name)]
        free = [name for name in free if not self.hosts[name].is_controller] or free  # its reboot ends the run
        return ([name for name in free if self.order.is_canary(name)] or free)[: self._options.batch]

    def _can_go(self, name: str) -> bool:
        one = self.hosts[name]
        if one.state is State.FAILED or (one.state is State.WAITING and one.has_work):
            return False
        return not (one.is_busy and self.order.is_canary(name))

    def _update_batch(self, batch: list[str]) -> None:
        """Update those hosts at once, record each one's trial, and take the update back on a canary that fails."""
        canaries = set(filter(self.order.is_canary, batch))
        earlier = {name: self.ledger.trial_of(name) for name in batch}
        self._say(f"{'canaries first' if canaries else 'updating'}: {', '.join(batch)}")
        self.canaries |= canaries
        runs = {name: trial.runs if trial and trial.is_open else () for name, trial in earlier.items()}
        for name in batch:
            self.ledger.begin(name, is_canary=name in canaries, runs=(*runs[name], self._options.run))
        unwritten = self._save()

        def update(host: Member) -> UpdateStatus:
            return host.update(self.goals[host.name].target, runs[host.name], is_canary=host.name in canaries)

        def unreachable(cause: str) -> UpdateStatus:
            return UpdateStatus(State.FAILED, cause)

        results = self._visit(update, unreachable, [name for name in batch if name not in unwritten])
        for name in batch:
            before, after = self.hosts[name], results.get(name) or unreachable(unwritten[name])
            self.hosts[name] = replace(
                after, kind=before.kind, preview=before.preview, changed=before.changed or after.changed
            )
            self._judge(name, before, after, earlier[name])
        self._save()
        for name in batch:
            one, trial = self.hosts[name], self.ledger.trial_of(name)
            is_failure = trial and trial.stage is Stage.FAILED and one.state is State.FAILED
            if is_failure and name in canaries and one.has_failed:
                self._take_back(name)

    def _judge(self, name: str, before: UpdateStatus, after: UpdateStatus, earlier: Trial | None) -> None:
        """Write down what a host's turn has shown of the update."""
        trial = self.ledger.trial_of(name)
        assert trial
        was_open = bool(earlier and earlier.is_open)
        trial = replace(trial, runs=after.runs if after.kind or not earlier else earlier.runs)
        if after.state is State.DONE or (after.state is State.WAITING and not after.has_work):
            stage = Stage.PASSED
        elif after.state is State.WAITING and earlier and was_open:
            stage = earlier.stage
        elif after.state is State.WAITING:
            stage = Stage.TRYING if after.changed else Stage.WITHDRAWN
        elif not was_open and before.has_failed and not before.has_update:
            stage = Stage.WITHDRAWN  # it was failing before it had the update
        else:
            stage = Stage.FAILED if was_open or after.changed or after.has_failed else Stage.WITHDRAWN
        self.ledger.note(replace(trial, stage=stage, cause=after.words[:300] if stage is Stage.FAILED else ""))
        if stage is not Stage.FAILED and after.state is State.FAILED:
            del self.goals[name]
            self.ledger.goals.pop(name, None)
        # A failure that was known before stops only its own kind.
        elif after.state is State.FAILED and not (earlier and earlier.stage is Stage.FAILED):
            self._halted_by.append(name)

    def _take_back(self, name: str) -> None:
        trial = self.ledger.trial_of(name)
        if not (trial and trial.runs):
            return
        self._say(f"taking the update back on {name}")
        cause = self._attempt(lambda host: host.take_back(trial.runs), [name])[name]
        ending = f"The update could not be taken back: {cause}" if cause else "The update has been taken back."
        self.hosts[name] = replace(self.hosts[name], words=f"{self.hosts[name].words} {ending}")
        if not cause:
            self.ledger.note(replace(trial, stage=Stage.TAKEN_BACK, runs=()))
            self._save()

    def _wait(self, deadline: float, pause: float) -> set[str]:
        """Wait until some busy hosts are free, and give those. There are none once the time is up."""
        busy = [name for name in self.order.leaders() if self.hosts[name].is_busy]
        if not busy or self._clock.time() >= deadline:
            return set()
        self._notify()
        self._say(f"waiting for {', '.join(busy)} to fall idle")
        while (left := deadline - self._clock.time()) > 0:
            self._clock.sleep(min(pause, left))
            answers = self._visit(lambda host: host.is_free(self.hosts[host.name]), lambda _: False, busy)
            if freed := {name for name, is_free in answers.items() if is_free}:
                self._look_again(freed)
                return freed
        return set()

    def _look_again(self, names: Collection[str]) -> None:
        for name, one in goals.survey(self._visit, names, is_fixed=True).items():
            if one.kind:  # otherwise it may answer next time
                self.hosts[name] = replace(one, changed=self.hosts[name].changed)

    def _set_drains(self) -> None:
        """Drain a few of the Slurm nodes whose turn has come, and give back those that have no use for their drain."""
        wanting = sorted(
            (name for name in self._turns() if self.hosts[name].wants_drain),
            key=lambda name: not self.hosts[name].is_drained,
        )
        wanted = set(wanting[: self._options.batch])
        changing = [
            name
            for name, one in self.hosts.items()
            if one.is_drained != (name in wanted) and not self._must_stay_drained(name)
        ]
        causes = self._attempt(lambda host: host.set_drain(host.name in wanted), changing)
        for name in changing:
            self.hosts[name] = replace(self.hosts[name], is_drained=name in wanted)
        self._look_again([name for name in changing if name in wanted and not causes[name]])
        self._fail({name: cause for name, cause in causes.items() if cause})

    def _must_stay_drained(self, name: str) -> bool:
        """Whether a node has had a part of the update, and has not passed with it."""
        one, trial = self.hosts[name], self.ledger.trial_of(name)
        if not (one.is_drained and trial):
            return False
        is_halfway = trial.stage is Stage.TRYING and not one.needs_consent
        return one.has_failed or is_halfway or trial.has_failed

    def _release_goals(self) -> None:
        """Have the hosts of each kind with no work left in its round let go of their goals, and of the archive."""
        unfinished = {(goal.round, goal.kind) for name, goal in self.goals.items() if self.order.has_work(name)}
        self.ledger.goals = {
            name: goal for name, goal in self.ledger.goals.items() if (goal.round, goal.kind) in unfinished
        }
        self._save()

    def _notify(self) -> None:
        """Show the login notice on each host whose update waits for its users, and take it off the others."""
        going = self.order.leaders()

        def notify(host: Member) -> None:
            one = self.hosts[host.name]
            host.show_notice(one if host.name in going else replace(one, is_busy=False))

        self._visit(notify, lambda _: None, [name for name, one in self.hosts.items() if one.kind])

    def stopped_by(self) -> Iterator[Trial]:
        """Each trial that has failed in this run, or that keeps one of its hosts from going."""
        stopping = {trial for name in self.hosts if self.order.has_work(name) for trial in self.order.stoppers(name)}
        for trial in self.order.troubles():
            name = self.ledger.name_of(trial) or trial.name
            has_failed = trial.is_open and name in self.hosts and self.hosts[name].state is State.FAILED
            if trial in stopping or has_failed or name in self._halted_by:
                yield trial

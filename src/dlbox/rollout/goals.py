"""Give each host its goal: the one that it has been fixed to, that of its kind's open round, or a new one."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from dlbox.rollout.ledger import Ledger
from dlbox.rollout.member import State, UpdateStatus, Visit
from dlbox.rollout.records import Goal, Trial

# A round waits this long for a busy host before the others of its kind may begin the next.
LONGEST_ROUND_SECONDS = 14 * 86400


@dataclass
class Assignment:
    """Each host's status and goal at the start of a run."""

    hosts: dict[str, UpdateStatus] = field(default_factory=dict)
    # A host with no goal has nothing to do, has failed, or waits for the next round.
    goals: dict[str, Goal] = field(default_factory=dict)
    # The hosts that have kept the archive for their goals already.
    fixed: set[str] = field(default_factory=set)


def survey(visit: Visit, names: Collection[str], *, is_fixed: bool) -> dict[str, UpdateStatus]:
    return visit(lambda host: host.survey(is_fixed=is_fixed), lambda why: UpdateStatus(State.FAILED, why), names)


def has_failed_with(trial: Trial, status: UpdateStatus) -> bool:
    """Whether a trial has shown that what this host would get is bad."""
    is_same = (trial.goal.kind, trial.goal.target) == (status.kind, status.target)
    return is_same and trial.has_failed


def assign(visit: Visit, ledger: Ledger, run: str, now: float) -> Assignment:
    """Survey every host and give it its goal, without changing any. A new goal is named after `run`."""
    found = Assignment({name: UpdateStatus(State.FAILED, cause) for name, cause in ledger.unread.items()})
    _keep_old_goals(found, survey(visit, ledger.goals, is_fixed=True), ledger, now)
    open_goals = {goal for name, goal in found.goals.items() if found.hosts[name].has_work and _is_young(goal, now)}
    for name, goal in list(found.goals.items()):
        if not found.hosts[name].has_work and not any(_is_same_round(goal, other) for other in open_goals):
            del found.goals[name], found.hosts[name]
    found.fixed = set(found.goals)

    others = [name for name in ledger.names if name not in found.hosts]
    for name, status in survey(visit, others, is_fixed=False).items():
        found.hosts[name] = status
        if not status.target or status.state is State.FAILED:
            continue
        same_kind = [goal for goal in open_goals if goal.kind == status.kind]
        trial = ledger.trial_of(name)
        if joined := next((goal for goal in same_kind if goal.target == status.target), None):
            found.goals[name] = joined
        elif not same_kind or (trial and trial.is_open):
            found.goals[name] = Goal(run, int(now), status.kind, status.target)
        elif status.has_work:
            words = f"for the next round, since it is not offered {same_kind[0].target}, which this one has fixed"
            found.hosts[name] = replace(status, state=State.WAITING, words=words, is_busy=False, wants_drain=False)
    found.hosts = {name: found.hosts[name] for name in ledger.names}
    return found


def _keep_old_goals(found: Assignment, statuses: dict[str, UpdateStatus], ledger: Ledger, now: float) -> None:
    """
    Add to `found` each host whose recorded goal still holds. A goal is given up if it has failed, if nobody has proved
    it in time or before a later one was tried, or if the host has moved by other means.
    """
    failures = [one for one in ledger.trials.values() if one.has_failed]
    for name, status in statuses.items():
        goal = ledger.goals[name]
        still_fits = status.state is not State.FAILED and (status.kind, status.target) == (goal.kind, goal.target)
        is_bad = any(has_failed_with(trial, status) for trial in failures)
        tried = (one.goal for one in ledger.trials.values() if one.goal.kind == goal.kind)
        is_open = _is_young(goal, now) and not any(other.begun > goal.begun for other in tried)
        if still_fits and not is_bad and (ledger.is_proven(goal) or is_open):
            found.hosts[name], found.goals[name] = status, goal


def _is_young(goal: Goal, now: float) -> bool:
    return now - goal.begun < LONGEST_ROUND_SECONDS


def _is_same_round(goal: Goal, other: Goal) -> bool:
    return (goal.round, goal.kind) == (other.round, other.kind)

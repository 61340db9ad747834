"""A round in words: who goes first, who waits for whom, when each can go, and how it has ended."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dlbox.report.commands import Commands
from dlbox.rollout.member import State, UpdateStatus
from dlbox.rollout.records import Stage, Trial
from dlbox.rollout.round import Round

_TITLES = {State.DONE: "Done", State.READY: "Would go", State.WAITING: "Waiting", State.FAILED: "Failed"}


@dataclass(frozen=True)
class Row:
    status: UpdateStatus
    is_canary: bool = False
    # The hosts that must pass before it, and the command that takes its update back.
    after: tuple[str, ...] = ()
    undo: str | None = None


class Timetable:
    def __init__(self, this: Round, commands: Commands, *, has_run: bool) -> None:
        self._round, self._commands, self._has_run = this, commands, has_run
        self._leaders = this.order.leaders()
        self.stoppers = {this.ledger.name_of(trial) or trial.name: trial for trial in this.stopped_by()}
        self.rows = {name: self._row(name) for name in this.hosts}

    def _row(self, name: str) -> Row:
        this, one = self._round, self._round.hosts[name]
        first, trial = self._leaders.get(name), self.stoppers.get(name)
        is_canary = name in this.canaries or (first == [] and this.order.is_canary(name))
        if trial and one.state is not State.FAILED:
            one = replace(one, state=State.FAILED, words=f"in an earlier run, with {trial.goal.target}: {trial.cause}")
        elif one.state is not State.FAILED and name in this.goals.keys() | self._stopped():
            one = self._with_its_place(name, one, first, is_canary)
        return Row(one, is_canary, tuple(first or ()), self._undo(name, trial) if trial else None)

    def _stopped(self) -> set[str]:
        return {name for name, one in self._round.hosts.items() if one.has_work} if self.stoppers else set()

    def _with_its_place(self, name: str, one: UpdateStatus, first: list[str] | None, is_canary: bool) -> UpdateStatus:
        """
        Reword a host's status by its place in the order. `first` are the hosts that must pass before it, or None if it
        has no turn in this round.
        """
        if first is None and not one.has_work:
            return one
        is_held_up = first is None or (self._has_run and one.state is State.READY and not (first or one.is_busy))
        if is_held_up and self.stoppers:
            return replace(
                one, state=State.WAITING, words=f"for the failure of {' and '.join(self.stoppers)} to be mended"
            )
        leaders = " and ".join(first or ())
        if one.state is State.WAITING:
            place = f"; then after {leaders}" if leaders else ""
            if is_canary and not self._has_run:
                place = "; then it goes first, as a canary"
            return replace(one, words=f"{one.words.rstrip('.')}{place}{self._earliest(name)}")
        if is_canary and one.is_busy:
            return replace(one, state=State.WAITING, words="for its own jobs, since it is the canary")
        if first and (self._has_run or not all(map(self._goes_now, first))):
            return replace(one, state=State.WAITING, words=f"for its canary, {leaders}{self._earliest(name)}")
        if self._has_run:
            return one if one.state is State.DONE else replace(one, state=State.WAITING, words="for the next run")
        words = f"after {leaders}" if first else "now, since its canary has passed"
        words = "first, as a canary" if is_canary else words
        rest = "; it will stop short of its reboot, which takes --reboot" if one.will_need_consent else ""
        return replace(one, state=State.READY, words=words + rest)

    def _goes_now(self, name: str) -> bool:
        one = self._round.hosts[name]
        return one.state in (State.READY, State.DONE) and not one.is_busy

    def _earliest(self, name: str) -> str:
        involved = (self._round.hosts[one] for one in (name, *self._leaders.get(name, ())))
        last = max(involved, key=lambda one: one.seconds_to_earliest)
        return f"; at the earliest {last.earliest}" if last.earliest else ""

    def _undo(self, name: str, trial: Trial) -> str | None:
        commands = (self._commands.of("undo", [name], "--run", run, "--reboot") for run in reversed(trial.runs))
        return " && ".join(commands) or None

    def lines(self) -> Iterator[str]:
        groups: dict[str, list[str]] = {}
        for name in sorted(self.rows, key=self._position):
            one = self.rows[name].status
            heading = one.kind or "Hosts that could not be planned for"
            if one.kind and one.target:
                heading += f": {one.target}"
            words = ", ".join(filter(None, (name, self._commands.completed(one.words, name))))
            groups.setdefault(heading, []).append(f"{_TITLES[one.state] + ':':9} {words}")
        for heading, lines in groups.items():
            yield from ("", heading, *lines)
        for name, trial in self.stoppers.items():
            yield from ("", f"The round was stopped by {name}{self._why(name, trial)} {self._way_out(name, trial)}")

    def _position(self, name: str) -> tuple[object, ...]:
        row = self.rows[name]
        state = row.status.state
        return (
            state is State.FAILED,
            state is not State.DONE,
            not row.is_canary,
            state is State.WAITING,
            row.status.seconds_to_earliest,
        )

    def _why(self, name: str, trial: Trial) -> str:
        if self._round.ledger.name_of(trial):
            return "."
        absence = "does not answer" if name in self.rows else "is not among these hosts"
        return f", which has not passed with {trial.goal.target}, and {absence}."

    def _way_out(self, name: str, trial: Trial) -> str:
        if trial.stage is Stage.TAKEN_BACK:
            return "It goes on when the archive has a newer driver or kernel. To try this one again, add --retry."
        undo = self._undo(name, trial)
        way_back = f"To take its update back: {undo}" if undo else "The round has no change on that host to take back."
        return f"To go on without it, add --retry, and choose the others with --limit. {way_back}"

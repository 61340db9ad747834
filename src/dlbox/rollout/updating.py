"""One real host's part in a round. `dlbox.rollout.member.Member` describes each method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import msgspec

from dlbox import paths, steps
from dlbox.checks import swap
from dlbox.checks.in_use import Whole
from dlbox.checks.verdict import fresh_verdict, made_by, obstacle
from dlbox.engine import apply, compare, other_runs
from dlbox.engine.compare import Preview
from dlbox.errors import Deferred, HostError, Unreachable
from dlbox.facts import questions
from dlbox.facts.history import history
from dlbox.records import journal
from dlbox.records.people import DRAIN_REASON
from dlbox.remote.script import Script, staged
from dlbox.remote.shell import RUN_ID, Terms, new_run_id
from dlbox.resources import Download, Packages
from dlbox.rollout import notice, surveying
from dlbox.rollout.member import State, UpdateStatus
from dlbox.rollout.records import HostRecord, Target
from dlbox.session import Operation, Session
from dlbox.session.outcome import STOPS
from dlbox.steps import benchmark, holds, loading, undo
from dlbox.steps.context import Context, Declared, Step, refuse_on
from dlbox.steps.undo.target import matters
from dlbox.text import printable
from dlbox.unknown import Unknown, required


class RealMember:
    def __init__(self, session: Session, say: Callable[[str], None]) -> None:
        self._session, self.name, self._say = session, session.name, say
        # What the last survey found it would download, and the notice that its users see, if that is known.
        self._fetch: Script | None = None
        self._notice: str | None = None

    def _start(self, terms: Terms, *, acts: bool = False) -> Session:
        """Ready the session for one more task, with nothing kept of what it has read or done."""
        self._session.terms = terms
        self._session.start_afresh(acts=acts)
        self._session.begin_new_outcome()
        return self._session

    def _speak_up(self) -> None:
        """Print this host's progress from now on, under its name."""
        self._session.connection.listen(lambda text: self._say(f"[{self.name}] {text}"))

    def read_record(self) -> HostRecord:
        if not (text := required(self._session.reader.ask(questions.ROUND_RECORD))):
            return HostRecord()
        try:
            record = msgspec.json.decode(text, type=HostRecord)
        except msgspec.DecodeError as error:
            raise HostError(
                f"{paths.ROUND_RECORD} cannot be read: {error}. Upgrade dlbox, or delete that file."
            ) from None
        if record.format != HostRecord.format:
            raise HostError(f"{paths.ROUND_RECORD} was written by a later dlbox. Upgrade dlbox.")
        return record

    def write_record(self, record: HostRecord) -> None:
        script = Script("change/round-record", record=msgspec.json.encode(record), has_goal=bool(record.goal))
        self._session.reader.shell.run_unjournalled(script)

    def survey(self, *, is_fixed: bool) -> UpdateStatus:
        session = self._start(Terms(uses_round_lists=is_fixed))
        chosen = steps.wanted(session.settings)
        session.reader.include(steps.reads(chosen))
        if session.machine.activity.changing:
            self._speak_up()
            other_runs.wait_for_change_in_flight(session)
            session.connection.listen(lambda _: None)
        if outage := session.reader.repositories.outage(session.machine):
            raise Unreachable(f"{outage} What it should get is not known.")
        found = compare.preview(session, chosen)
        self._fetch = self._fetch_script(found)
        workload = session.reader.workload
        self._notice = None if isinstance(workload, Unknown) else workload.notice
        return surveying.status_of(session, found)

    def _fetch_script(self, found: Preview) -> Script:
        resources = (change.resource for change in found.changes)
        wanted = (one.packages if isinstance(one, Download) else one for one in resources)
        transactions = [one for one in wanted if isinstance(one, Packages)]
        arguments = (
            part for one in transactions for part in (one.cache_name, one.download_mark, *one.request.values())
        )
        files = self._session.reader.repositories.staged_files | compare.apt_files(found.changes)
        sources = {path: content for path, content in files.items() if "/preferences.d/" not in path}
        return Script("change/fix-target", *arguments, files=staged(sources))

    def fix_target(self) -> None:
        assert self._fetch
        session = self._start(Terms())
        record = {"format": journal.FORMAT, "step": "round", "change": "fetch the update", "key": "fix-target"}
        session.reader.shell.apply(self._fetch, record | {"kind": "Action", "reversible": True, "settings": {}})

    def is_free(self, status: UpdateStatus) -> bool:
        session = self._start(Terms(uses_round_lists=True))
        subjects = [Whole.HOST] if status.reboots else [Whole.STACK, Whole.SLURM, Whole.CARDS]
        is_closed = bool(status.earliest) and swap.why_not_this_hour(compare.context(session).lookups.situation())
        node = surveying.slurm_node(session)
        if node and not (node.is_drained or status.wants_drain):  # the time to drain it may have come
            return not surveying.users_of(session, [Whole.STACK])
        return not (
            is_closed or surveying.someone_elses_change(session.machine) or surveying.users_of(session, subjects)
        )

    def update(self, target: Target, runs: Sequence[str], *, is_canary: bool) -> UpdateStatus:
        session = self._start(Terms(uses_round_lists=True), acts=True)
        self._speak_up()
        self._notice = None
        status = UpdateStatus(State.READY, target=target, has_work=True)
        try:
            # Its turn may have come long after it was last seen.
            preview = compare.preview(session, steps.wanted(session.settings))
            status = surveying.status_of(session, preview)
            if status.target != target and status.state is not State.FAILED:
                raise Deferred("It has been changed since the round fixed its target.")
            if status.state is State.READY or not status.has_work:
                status = self._update(status, preview, is_canary)
        except Deferred as error:
            status = replace(status, state=State.WAITING, words=f"for this: {error}", has_work=True)
            status = replace(status, needs_consent=error.needs_consent, is_busy=not error.needs_consent)
        except STOPS as error:
            words = printable(str(error))
            status = replace(status, state=State.FAILED, words=words, has_work=True, is_busy=False)
        finally:
            session.begin(Operation())
        return self._read_back(
            replace(status, changed=self._has_changed(), ends_run=bool(session.outcome.last_act)), runs
        )

    def _update(self, status: UpdateStatus, preview: Preview, is_canary: bool) -> UpdateStatus:
        session, status = self._session, replace(status, has_work=True)
        if preview.changes and not other_runs.claim(session):
            raise Deferred("Another dlbox run has just changed this host.")
        apply.apply_changes(session, steps.wanted(session.settings), preview)
        if session.outcome.put_off:
            return surveying.put_off(status, session.outcome.put_off)
        status = surveying.with_nothing_left_to_change(session, status)
        if status.has_work:
            return status
        if (is_canary or status.is_drained) and not obstacle(session.machine):
            self._prove()
        node = required(session.reader.workload).slurm
        if isinstance(node, Unknown):
            raise Deferred(f"It is not put back into service, since {node}.")
        if node and node.is_drained:
            session.connection.log("restart slurmd, and put the node back into service")
            session.reader.shell.run_unjournalled(
                Script("change/slurm", reason=DRAIN_REASON, drain=False, restart=True)
            )
        return surveying.with_nothing_left_to_change(
            session, replace(status, is_drained=False, wants_drain=False, is_busy=False)
        )

    def _prove(self) -> None:
        """Run the benchmark unless this run has, and raise if it has not passed."""
        session = self._session
        if not made_by(session.machine, RUN_ID):
            apply.converge(session, [benchmark.measurement(0, ())])
        outcome = fresh_verdict(session.machine, session.settings, RUN_ID)
        refuse_on(outcome.findings)
        if outcome.status != "verified":
            raise Deferred(f"Its benchmark has not passed, since {outcome.reason}.")

    def _has_changed(self) -> bool:
        return not all(step.only_observes for step in self._session.outcome.changed)

    def _read_back(self, status: UpdateStatus, earlier_runs: Sequence[str]) -> UpdateStatus:
        """Add what a host that has not finished now shows. One that no longer answers keeps every run as a suspect."""
        all_runs = [*earlier_runs, RUN_ID] if status.changed else earlier_runs
        status = replace(status, runs=tuple(dict.fromkeys(all_runs)))
        if not status.has_work:
            return status
        try:
            machine, journalled = self._session.machine, required(self._session.reader.ask(history()))
            not_undone = {
                run.id
                for run in journalled
                if not run.undone and any(matters(one) and not one.undone for one in run.entries)
            }
            has_target = status.target is not None and surveying.has_installed(machine, status.target)
            is_spoilt = self._session.outcome.has_swapped and not has_target
            has_failed = status.state is State.FAILED and (is_spoilt or surveying.has_failed(machine))
        except STOPS:
            return status
        runs = tuple(run for run in status.runs if run in not_undone)
        return replace(status, runs=runs, has_target=has_target, has_failed=has_failed)

    def take_back(self, runs: Sequence[str]) -> None:
        for run in reversed(runs):
            # A run cannot be the undo of itself.
            session = self._start(Terms(run_id=new_run_id()), acts=True)
            self._speak_up()
            session.outcome.is_swapping = True
            apply.converge(session, [undo.step(run, is_whole_name=True)])
            if session.outcome.put_off:
                raise Deferred(session.outcome.put_off[0].text)
        apply.converge(self._session, [_LEAVE_FAILED_KERNEL])

    def set_drain(self, is_drained: bool) -> None:
        self._say(f"[{self.name}] {'drain the Slurm node' if is_drained else 'put the Slurm node back into service'}")
        self._session.reader.shell.run_unjournalled(
            Script("change/slurm", reason=DRAIN_REASON, drain=is_drained, restart=False)
        )

    def show_notice(self, status: UpdateStatus) -> None:
        text = notice.text(status, self._session.settings) if status.waits_for_people else ""
        if self._notice is None or text.split() != self._notice.split():
            self._session.reader.shell.run_unjournalled(Script("change/notice", text=text))
            self._notice = text
            if text and not surveying.someone_elses_change(self._start(Terms(), acts=True).machine):
                apply.converge(self._session, [holds.ON_ANY_HOST])  # the notice names its command


def _leave_failed_kernel(host: Context) -> Iterator[Declared]:
    """Reboot into the old kernel if the one that has failed its trial is still running, and see the driver loaded."""
    state = host.machine.driver
    is_running = state.trial is not None and state.trial.release == state.running_kernel
    if is_running and state.held_on and not swap.why_no_reboot(host.lookups.situation()):
        yield from loading.reboot(host, then=None)
    elif host.machine.cards and state.library:
        yield from loading.by_any_means(host)


_LEAVE_FAILED_KERNEL = Step("reboot", "reboot", _leave_failed_kernel)

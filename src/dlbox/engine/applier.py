"""Make one batch of changes: the host's script with its entry in the journal, and whatever the controller adds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from dlbox import paths
from dlbox.build import following
from dlbox.checks.swap import cuda_works
from dlbox.checks.verdict import made_by, verdict
from dlbox.engine import guards
from dlbox.engine.compare import is_for_apt
from dlbox.engine.rebooting import wait_for_boot
from dlbox.engine.sending import download_gauge, with_file
from dlbox.errors import Deferred, HostError
from dlbox.facts.simulation import simulation
from dlbox.records import journal
from dlbox.remote.gauge import Gauge
from dlbox.remote.script import Script, in_turn
from dlbox.remote.shell import RUN_ID
from dlbox.resources import (
    Action,
    AwaitWheel,
    Change,
    CollectWheel,
    Compile,
    File,
    Measure,
    Packages,
    Purpose,
    Reboot,
    Resource,
    Tree,
)
from dlbox.session import Session
from dlbox.session.outcome import STOPS
from dlbox.settings import Settings
from dlbox.steps.context import Step
from dlbox.text import without_passwords, without_secrets
from dlbox.unknown import required

# Writing these changes nothing that apt would have to fetch.
_NOT_SOURCES = (paths.DRIVER_PIN, paths.DRIVER_KEEP, paths.CUDNN_PIN, paths.REPO_PIN)
_REFRESH_LISTS = Action(journal.REFRESH_LISTS, "refresh apt's package lists", Script("change/refresh-lists"))


@dataclass(frozen=True)
class MadeSwap:
    """A transaction that has replaced a driver which worked, and whether CUDA had passed its trial with that one."""

    key: str
    had_passed_trial: bool


class Applier:
    """Makes the changes of one operation on one host."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.has_changed = False
        # The last swap of the driver, until the new driver has been seen to work.
        self.swap: MadeSwap | None = None
        self._are_lists_fresh = False
        # Sources, keys and pins that were written for packages which are not installed yet.
        self._apt_files: list[Change] = []

    def apply(self, batch: Sequence[Change], step: Step) -> None:
        first = batch[0]
        try:
            if isinstance(first.resource, Packages):
                self._transact(first, first.resource, step)
                return
            if isinstance(first.resource, Reboot) and first.resource.is_last_act:
                self._session.outcome.last_act = partial(self._send, batch, step)
                return
            boot = self._session.machine.activity.boot_id if isinstance(first.resource, Reboot) else None
            self._announce(first, step)
            if isinstance(first.resource, Action) and first.resource.needs_lists:
                self._refresh_lists(step)
            self._send(batch, step)
        except Deferred:
            raise
        except HostError as error:
            raise HostError(f"{error} {first.resource.advice}".strip()) from None
        if isinstance(first.resource, File) and is_for_apt(first):
            self._apt_files += batch
            self._are_lists_fresh &= first.resource.path in _NOT_SOURCES
        self._follow_up(first.resource, boot)

    def _follow_up(self, resource: Resource, old_boot: str | None) -> None:
        """Do the controller's part of a change."""
        match resource:
            case Reboot():
                wait_for_boot(self._session, old_boot)
            case Measure():
                _show_result(self._session)
            case Compile(wheel=wheel, awaited=True):
                following.follow(self._session, wheel)
            case CollectWheel():
                following.collect(self._session)
            case AwaitWheel():
                following.wait_for_wheel(self._session)

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        """
        If the host stops, run the `cleanup` of each step that has changed it, which removes what was only prepared.
        """
        try:
            yield
        except STOPS:
            for step in self._session.outcome.changed:
                if step.cleanup and step.cleanup.script:
                    with suppress(*STOPS):
                        self._run(step.cleanup.script, step, step.cleanup)
            raise

    def close_undos(self) -> None:
        from dlbox.session import undoing  # no deploy pays for importing it

        undoing.close_undos(self._session)

    def _announce(self, change: Change, step: Step) -> None:
        """Log a change that is about to be made, and record it in the outcome."""
        self._session.connection.log(change.description)
        self._session.outcome.made.append(change.description)
        if not self.has_changed and step.undoes:
            from dlbox.session import undoing

            undoing.open_undo(self._session)
        self.has_changed = True
        if step not in self._session.outcome.changed:
            self._session.outcome.changed.append(step)

    def _send(self, batch: Sequence[Change], step: Step) -> None:
        """
        Run a batch's scripts as one, after the last-moment checks. `_transact` gives a transaction its own checks.
        """
        first, scripts = batch[0], [self._script(change) for change in batch]
        if any(_needs_idle(one) for one in batch if not isinstance(one.resource, Packages)):
            scripts.insert(0, guards.last_moment_idle_check(self._session.machine, first.description))
        if any(scripts) and not step.restores and not isinstance(first.resource, Packages):
            scripts.insert(0, guards.last_moment_hold_check(self._session, batch))
        if any(scripts):
            reversible = all(change.resource.is_reversible for change in batch)
            self._run(in_turn(*scripts), step, first.resource, _gauge(first), reversible=reversible)

    def _run(
        self, script: Script, step: Step, resource: Resource, gauge: Gauge = Gauge(), *, reversible: bool = True
    ) -> None:
        """Run a script on the host as one entry of the journal."""
        record = {
            "format": journal.FORMAT,
            "step": step.name,
            "change": without_passwords(resource.description),
            "key": resource.identity,
            "kind": type(resource).__name__,
            "reversible": reversible,
            "settings": _given_settings(self._session.settings),
        }
        try:
            self._session.reader.shell.apply(script, record, gauge, keeps_old_runs=step.undoes)
        finally:
            self._session.reader.read_again()

    def _script(self, change: Change) -> Script | None:
        script, resource = change.resource.script_for(change), change.resource
        if script and isinstance(resource, Tree | Action) and resource.source:
            return with_file(self._session, resource.source, script)
        return script

    def _refresh_lists(self, step: Step) -> None:
        if not self._are_lists_fresh and _REFRESH_LISTS.script:
            self._run(_REFRESH_LISTS.script, step, _REFRESH_LISTS)
            self._are_lists_fresh = True

    def _transact(self, change: Change, packages: Packages, step: Step) -> None:
        """Simulate a transaction once more, on the host as it now is, and then make it."""
        try:
            self._refresh_lists(step)
            (result,) = required(self._session.reader.ask(simulation([packages.request], None)))
            if objection := packages.objection(result):
                raise HostError(f"{objection} No package was changed.")
            change = replace(change, after=result)
            # The host runs these checks after the download, which may take long.
            checks = [guards.last_moment_hold_check(self._session, [change])]
            if _needs_idle(change):
                checks.append(guards.last_moment_idle_check(self._session.machine, change.description))
            handling = replace(packages.handling, before=in_turn(*checks, packages.handling.before))
            change = replace(change, resource=replace(packages, handling=handling))
            if result.packages or packages.due:
                swap = MadeSwap(packages.key, cuda_works(self._session.machine)) if packages.is_swap else None
                self._announce(change, step)
                self._send([change], step)
                self.swap = swap or self.swap
                self._session.outcome.has_swapped |= packages.is_swap
                self._session.outcome.is_swapping |= packages.is_swap
        except HostError:
            with suppress(*STOPS):
                self._restore_apt_files(step)
            raise
        if packages.purpose is not Purpose.TOOLS:
            self._apt_files.clear()

    def _restore_apt_files(self, step: Step) -> None:
        """Put back the sources, keys and pins that were written for a transaction which has failed."""
        reversed_changes = [Change(step.name, one.resource, one.after, one.before) for one in reversed(self._apt_files)]
        if reversed_changes:
            self._apt_files.clear()
            self._are_lists_fresh = False
            script = in_turn(*(one.resource.script_for(one) for one in reversed_changes))
            self._run(script, step, Action("restore-apt-files", "put apt's sources and pins back", script))


def _gauge(change: Change) -> Gauge:
    resource = change.resource
    gauge = resource.gauge(change)
    if not gauge.path and isinstance(resource, Tree | Action) and resource.source:
        return download_gauge(resource.source)
    return gauge


def _needs_idle(change: Change) -> bool:
    return change.resource.needs_idle or change.resource.disturbs_jobs(change)


def _given_settings(settings: Settings) -> dict[str, str]:
    """The settings that are not at their defaults, without any secret."""
    defaults = vars(Settings())
    return {name: without_secrets(repr(value)) for name, value in vars(settings).items() if value != defaults[name]}


def _show_result(session: Session) -> None:
    from dlbox.report.terminal import benchmark_table, plain  # rich is slow to import

    if not made_by(session.machine, RUN_ID):
        reason = verdict(session.machine).reason or "see its log"
        raise HostError(f"The benchmark has left no result to judge: {reason}.")
    session.connection.log("\n" + plain(benchmark_table(session.machine)))

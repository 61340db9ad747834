"""The answers to a step's questions, from the host and from the controller."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from dlbox.checks import swap
from dlbox.checks.swap import Situation
from dlbox.configuration.apt_files import Files
from dlbox.controller import downloads, given_wheel
from dlbox.controller import files as controller_files
from dlbox.controller.wheel_store import WheelStore
from dlbox.facts import questions
from dlbox.facts.added_packages import added_packages
from dlbox.facts.builds import BUILD_STATE
from dlbox.facts.history import history
from dlbox.facts.offers import NotFetched
from dlbox.facts.references import references
from dlbox.plan.offers import Offers
from dlbox.plan.stack import GivenWheel, Stack, WheelId
from dlbox.records.extras import BuildState, DeadEnvironments, Image, Leftovers
from dlbox.records.journal import Run
from dlbox.records.packages import Offer
from dlbox.records.system import Account, ScriptResult
from dlbox.records.usage import Usage
from dlbox.remote.script import Script
from dlbox.session import Session
from dlbox.session.reader import Reader
from dlbox.settings import LOCAL
from dlbox.steps.context import Election, StoredWheel
from dlbox.text import decode_saved, printable, without_passwords
from dlbox.unknown import Unknown, if_known


@cache
def _controller_boot() -> str | None:
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text().strip() if path.exists() else None


@dataclass(frozen=True)
class HostLookups:
    """The implementation of `dlbox.steps.context.Lookups`, which describes the methods."""

    session: Session
    elect: Callable[[Session, WheelId], Election]

    @property
    def _reader(self) -> Reader:
        return self.session.reader

    def stack(self, extra_cuda: str | None = None) -> Stack | None:
        stack = self._reader.stack(extra_cuda)
        return stack and swap.with_route(stack, self.situation(), lambda name: self.offers().has(name))

    def offers(self) -> Offers:
        return self._reader.repositories.offers(self._reader.machine)

    def offered(self, names: str, files: Files) -> Sequence[Offer]:
        return self._reader.repositories.offered(names, files)

    def cuda_files(self) -> Files:
        return self._reader.repositories.cuda_files(self._reader.machine)

    def key(self, url: str, fingerprint: str, setting: str) -> bytes:
        return self._reader.repositories.checked_key(url, fingerprint, setting)

    def text_at(self, url: str) -> str:
        settings = self._reader.settings
        if settings.download_via == "controller":
            return decode_saved(downloads.small_file(url, settings.proxy))
        content = self._reader.repositories.small_file(url)
        return content.cause if isinstance(content, NotFetched) else decode_saved(content)

    def why_not_fetchable(self, url: str, *, may_lack: bool = False) -> str | Unknown | None:
        settings = self._reader.settings
        if "://" in url and settings.download_via == "controller" and not url.endswith("/"):
            return downloads.why_not_fetchable(url, settings.proxy)
        said = self._reader.ask(questions.why_not_fetchable(url, settings.proxy, may_lack=may_lack))
        if isinstance(said, Unknown):
            return said
        what = without_passwords(url) if "://" in url else f"{url} from its package index"
        return f"it cannot fetch {what} ({printable(without_passwords(said)).strip()})" if said else None

    def dead_environments(self) -> DeadEnvironments | Unknown:
        return self._reader.dead_environments

    def usage(self, asked: Sequence[str], *, only_processes: bool = False) -> Usage:
        found = self._reader.ask(references(asked, only_processes=only_processes))
        return replace(self._reader.machine.usage, references=found)

    def usage_for_reboot(self) -> Usage:
        usage, operator = self._reader.machine.usage, self.session.connection.operator
        if operator and not isinstance(usage.holders, Unknown):
            usage = replace(usage, holders=usage.holders.without_desktop_of(operator))
        return replace(usage, workload=self._reader.workload)

    def kept_venvs(self, label: str, inputs: str) -> str | Unknown:
        return self._reader.ask(questions.kept_venvs(label, inputs))

    def leftovers(self) -> Leftovers | Unknown:
        return self._reader.ask(questions.LEFTOVERS)

    def added_packages(self, venv: str) -> Mapping[str, str] | Unknown:
        pins = [pin for listed in self._reader.settings.python_packages.values() for pin in listed]
        return self._reader.ask(added_packages(venv, pins))

    def unowned_file(self, folder: str) -> str | Unknown:
        return self._reader.ask(questions.unowned_file(folder))

    def free_bytes(self, folder: str) -> int | Unknown:
        return self._reader.ask(questions.free_bytes(folder))

    def has_docker_login(self, entry: str) -> bool | Unknown:
        return self._reader.ask(questions.has_docker_login(entry))

    def docker_image(self, tag: str) -> Image | Unknown:
        return self._reader.ask(questions.docker_image(tag))

    def result_of(self, what: str, script: Script, first_line: str) -> ScriptResult | Unknown:
        return self._reader.ask(questions.result_of(what, script, first_line))

    def controller_file(self, setting: str, path: str) -> Path:
        return controller_files.setting_file(setting, path)

    def controller_bytes(self, path: Path) -> bytes | None:
        return path.read_bytes() if path.is_file() else None

    def wheel_problem(self, given: GivenWheel, path: Path) -> str | None:
        return given_wheel.problem(given, path)

    def controller_environment(self) -> Mapping[str, str]:
        return os.environ

    def situation(self) -> Situation:
        machine = self._reader.machine
        boot = if_known(lambda: machine.activity.boot_id)
        would_end_controller = boot in (None, _controller_boot()) and not self.is_controller()
        is_swapping = self.session.outcome.is_swapping
        return Situation(
            machine, self._reader.settings, self.run_id(), would_end_controller, self.usage_for_reboot, is_swapping
        )

    def why_no_trial_boot(self) -> str | Unknown | None:
        state = self._reader.machine.driver
        if not state.has_grub:
            return "its boot loader is not GRUB"
        if state.boot_entry:
            return "someone has chosen the entry that GRUB starts"
        if not state.kernel(state.running_kernel):
            return "the running kernel is no longer installed"
        storage = self._reader.ask(questions.UNWRITABLE_BOOT)
        if isinstance(storage, Unknown):
            return storage
        return f"GRUB cannot write to /boot on {storage}" if storage else None

    def is_controller(self) -> bool:
        return self.session.name == LOCAL

    def run_id(self) -> str:
        return self._reader.terms.run_id

    def account(self, user: str | None) -> Account | Unknown | None:
        return self._reader.account(user)

    def runs(self, detailed: str | None = None) -> list[Run] | Unknown:
        return self._reader.ask(history(detailed))

    def run_to_undo(self, named: str | None) -> str | None:
        from dlbox.session import undoing  # no deploy pays for importing it

        return undoing.run_to_undo(self.session, named)

    def build_state(self) -> BuildState | Unknown:
        return self._reader.ask(BUILD_STATE)

    def stored_wheel(self, need: WheelId) -> StoredWheel | None:
        return WheelStore(self._reader.settings).find(need)

    def election(self, need: WheelId) -> Election:
        return self.elect(self.session, need)

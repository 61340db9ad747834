"""Read one host: its snapshot, the stack that suits it, and the answers to other questions. It changes nothing."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from dlbox import catalog, plan, settings, steps
from dlbox.controller import downloads
from dlbox.controller import files as controller_files
from dlbox.controller.wheel_store import WheelStore
from dlbox.errors import HostError, NoRoot
from dlbox.facts import questions, workload
from dlbox.facts.driver import KERNELS, KERNELS_AT_A_GLANCE
from dlbox.facts.environments import DEAD_ENVIRONMENTS
from dlbox.facts.logins import LOGINS
from dlbox.facts.snapshot import snapshot
from dlbox.plan.stack import Stack
from dlbox.plan.systems import refuse_jetson, require_deployable
from dlbox.records.extras import DeadEnvironments
from dlbox.records.machine import Machine
from dlbox.records.people import Workload
from dlbox.records.reads import Reads
from dlbox.records.system import Account
from dlbox.remote.probe import Probe, Question, Readings
from dlbox.remote.shell import Connection, Shell, Terms
from dlbox.session.repositories import Repositories
from dlbox.settings import Settings
from dlbox.settings.read import is_archive
from dlbox.text import without_passwords
from dlbox.unknown import Cause, Unknown, if_known, required

T = TypeVar("T")


class Reader:
    """
    Reads one host, and caches what it has read until `read_again`. A stack, once chosen, is kept for as long as the
    reader is. With `may_remember`, the host keeps slow answers in memory, which a run that only looks does not have it
    do.
    """

    def __init__(
        self,
        connection: Connection,
        data: Mapping[str, Any],
        warn: Callable[[str], None],
        terms: Terms,
        *,
        may_remember: bool = False,
    ) -> None:
        self.data, self.terms, self.may_remember = data, terms, may_remember
        self._connection, self._warn = connection, warn
        self._reads = steps.reads(())
        self._machine: Machine | None = None
        self._workload: Workload | Unknown | None = None
        self._stuck: dict[Probe, bytes | Unknown] = {}
        # Each stack that has been chosen, by the toolkit that it has beside those of the settings.
        self.stacks: dict[str | None, Stack | None] = {}
        # Why root is not to be had, once the host is read without.
        self.no_root: NoRoot | None = None
        self._accounts: dict[str | None, Account] = {}

    @cached_property
    def settings(self) -> Settings:
        return settings.load(self.data)

    @cached_property
    def shell(self) -> Shell:
        return Shell(self._connection, self.settings.read_timeout, self.terms, may_write=self.settings.manage)

    @cached_property
    def repositories(self) -> Repositories:
        return Repositories(self.shell, self.settings, self._warn)

    def ask(self, question: Question[T]) -> T | Unknown:
        return self.shell.ask(question)

    def include(self, reads: Reads) -> None:
        """Have the snapshot hold these as well."""
        if (more := self._reads | reads) != self._reads:
            self._reads, self._machine = more, None

    def read_again(self, *, even_stuck: bool = False) -> None:
        """
        Drop the snapshot, so that the next look at `machine` reads the host. With `even_stuck`, as after a reboot, the
        reads that had timed out are tried again too.
        """
        self._machine = self._workload = None
        if even_stuck:
            self._stuck.clear()

    @property
    def machine(self) -> Machine:
        if self._machine is None:
            self._machine = self._snapshot()
        return self._machine

    def machine_as_far_as_allowed(self) -> Machine:
        """The snapshot, or else what whoever has logged in can see of the host without root."""
        try:
            return self.machine
        except NoRoot as error:
            self.no_root = error
            self._connection.do_without_root()
            return self.machine

    @property
    def last_machine(self) -> Machine | None:
        """The snapshot, if one has been read since the last change."""
        return self._machine

    @property
    def workload(self) -> Workload | Unknown:
        """What a reboot would break. It takes a second to read, and stands as long as the snapshot does."""
        if self._workload is None:
            self._workload = self.ask(workload.question(operator=self._connection.operator))
        return self._workload

    @cached_property
    def dead_environments(self) -> DeadEnvironments | Unknown:
        """The venvs whose Python is gone. No change of dlbox's kills or mends one, so they are looked for once."""
        return self.ask(DEAD_ENVIRONMENTS)

    def _snapshot(self) -> Machine:
        """
        Read the host. A read or a home that has timed out once is not waited for again, since a run reads its host
        after every change.
        """
        question = snapshot(self._reads, self.settings.data_drive, self.settings.data_mount)
        asked = [probe for probe in question.probes if probe not in self._stuck]
        if not self.settings.manage:  # lsinitramfs copies an image into /var/tmp
            asked = [KERNELS_AT_A_GLANCE if probe == KERNELS else probe for probe in asked]
        fresh = self.shell.read(*asked, may_remember=self.may_remember, needs_root=self.no_root is None)
        readings = Readings({**fresh.answers, **{probe.name: answer for probe, answer in self._stuck.items()}})
        machine = question.parse(readings)
        for probe in asked:
            answer = readings.get(probe)
            if isinstance(answer, Unknown) and answer.cause is Cause.TIMED_OUT:
                self._stuck[probe] = answer
        if not isinstance(machine.logins, Unknown) and machine.logins.unseen_homes:
            self._stuck[LOGINS] = readings.get(LOGINS)
        return machine

    def stack(self, extra_cuda: str | None = None) -> Stack | None:
        """The stack for this host, or None if it has no card. It stands while dlbox changes the host to match it."""
        if extra_cuda not in self.stacks:
            self.stacks[extra_cuda] = self._choose(extra_cuda and settings.value("cuda_extra", extra_cuda)[0])
        return self.stacks[extra_cuda]

    def _choose(self, extra_cuda: str | None) -> Stack | None:
        asked, machine = self.settings, self.machine
        refuse_jetson(if_known(lambda: machine.os))
        if not machine.cards:
            return None
        require_deployable(machine.os)
        if extra_cuda and extra_cuda not in asked.cuda_extra:
            asked = replace(asked, cuda_extra=(*asked.cuda_extra, extra_cuda))
        if not asked.manage:  # apt would need a folder on the host in order to be asked
            return plan.choose(machine, asked, None, controller_files.digest_of_setting, WheelStore(asked).has)
        asked = self._with_branch_resolved(asked)
        return plan.choose(
            machine,
            asked,
            lambda: self.repositories.offers(machine),
            controller_files.digest_of_setting,
            WheelStore(asked).has,
        )

    def _with_branch_resolved(self, asked: Settings) -> Settings:
        """
        The settings with the commit in place of a branch in dlbox_tensorflow_ref, since a branch moves. A tag stays as
        it is.
        """
        ref = asked.tensorflow_ref
        if (
            not ref
            or re.fullmatch("[0-9a-f]{40}", ref)
            or asked.tensorflow is False
            or is_archive(asked.tensorflow_source)
        ):
            return asked
        url = asked.tensorflow_source or catalog.table("frameworks")["tensorflow_repository"]
        said: str | Unknown | None = None
        if asked.download_via != "controller":
            said = self.ask(questions.git_ref(url, ref, asked.proxy))
        if not isinstance(said, str):  # the host may not have git yet
            on_controller = downloads.remote_refs(url, ref, asked.proxy)
            said = required(said) if on_controller is None else on_controller
        if said is None:
            raise HostError(f"The controller cannot ask {without_passwords(url)} whether {ref} is a branch.")
        commits = {name: commit for commit, _, name in (line.partition("\t") for line in said.splitlines())}
        if f"refs/tags/{ref}" in commits or ref.startswith("refs/tags/"):
            return asked
        return replace(asked, tensorflow_ref=commits.get(f"refs/heads/{ref}") or commits.get(ref) or ref)

    def account(self, user: str | None) -> Account | Unknown | None:
        """A user of the host. One that exists is looked up only once."""
        found = self._accounts.get(user) or self.ask(questions.account(user))
        if isinstance(found, Account):
            self._accounts[user] = found
        return found

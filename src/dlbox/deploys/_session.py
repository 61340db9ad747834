"""What one run knows about one host: its settings, its latest snapshot, and the stack chosen from that."""

from functools import cached_property

from pyinfra import logger
from pyinfra.api import Host

from dlbox import plan, settings
from dlbox.deploys._repositories import Repositories
from dlbox.facts.snapshot import Snapshot
from dlbox.machine import Machine
from dlbox.operations import controller
from dlbox.operations.fetch import Fetcher
from dlbox.operations.shell import HostError, Shell
from dlbox.operations.uv import Uv
from dlbox.plan.stack import Conflict, Stack
from dlbox.plan.systems import require_deployable
from dlbox.settings import Settings, SettingsError
from dlbox.text import printable

# The errors that stop one host and let the others go on.
STOPS = (Conflict, HostError, SettingsError)


class Session:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.failure: str | None = None
        self.changed = False
        # The host as it was before this run's first change.
        self.original: Machine | None = None
        self.lists_fresh = False
        self.space_checked: set[str] = set()
        # The last state that a step left the host in, for the summary.
        self.last: tuple[Machine, Stack | None] | None = None
        self._said: set[str] = set()
        self._moment: object = None

    @cached_property
    def settings(self) -> Settings:
        return settings.load(self.host.data.dict())

    @cached_property
    def shell(self) -> Shell:
        return Shell(self.host, self.settings.read_timeout)

    @cached_property
    def repositories(self) -> Repositories:
        return Repositories(self.shell, self.settings, self.warn)

    @cached_property
    def uv(self) -> Uv:
        return Uv(self.settings.pip_index, self.settings.proxy)

    @cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.shell, self.settings.download_via == "controller", self.settings.proxy)

    @cached_property
    def machine(self) -> Machine:
        return Snapshot().parse(self.shell.read(*Snapshot.probes))

    @cached_property
    def stack(self) -> Stack | None:
        """None for a host with no card of its own to set up."""
        chosen, machine = self.settings, self.machine
        if not machine.cards:
            return None
        require_deployable(machine.os)
        return plan.choose(machine, chosen, lambda: self.repositories.offers(machine), _digest)

    @property
    def why_left_alone(self) -> str:
        if self.machine.gpus:
            return "Left alone: every NVIDIA card here is kept for a virtual machine."
        return "Left alone: there is no NVIDIA card here."

    @property
    def executing(self) -> bool:
        return bool(self.host.state.is_executing)

    def also_plan_for(self, cuda: str) -> None:
        """For the rest of the run, this toolkit is wanted beside the default one."""
        if cuda not in self.settings.cuda_extra:
            self.settings = self.settings.model_copy(update={"cuda_extra": (*self.settings.cuda_extra, cuda)})
            self.__dict__.pop("stack", None)

    def forget(self) -> None:
        """The host has changed: read it again when next asked."""
        for name in ("machine", "stack"):
            self.__dict__.pop(name, None)

    def catch_up(self) -> None:
        """Forget a snapshot from before the confirmation prompt, or from before anyone's operation ran."""
        state = self.host.state
        moment = (state.is_executing, sum(op.operation_meta.executed for op in state.ops[self.host].values()))
        if moment != self._moment:
            self._moment = moment
            self.forget()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.host.log(printable(text))

    def warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.host.log_styled(printable(text), log_func=logger.warning, fg="yellow")


def _digest(key: str, path: str) -> str:
    return controller.sha256(controller.setting_file(key, path))

"""What a step is given, and what it may yield."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from dlbox.checks import Finding
from dlbox.checks.swap import Situation
from dlbox.configuration.apt_files import Files
from dlbox.errors import HostError
from dlbox.plan.offers import Offers
from dlbox.plan.stack import GivenWheel, Stack, WheelId
from dlbox.records.extras import BuildState, DeadEnvironments, Image, Leftovers
from dlbox.records.journal import Run
from dlbox.records.machine import Machine
from dlbox.records.packages import Offer
from dlbox.records.reads import Reads
from dlbox.records.system import Account, File, ScriptResult
from dlbox.records.usage import Usage
from dlbox.remote.script import Script
from dlbox.resources import Action, Change, Present, Resource
from dlbox.resources import File as WantedFile
from dlbox.settings import Settings
from dlbox.unknown import Unknown


@dataclass(frozen=True)
class Note:
    """A line for the log."""

    text: str
    warning: bool = False
    # An error that fails the run, and does not stop the host's other work.
    fails_run: bool = False


@dataclass(frozen=True)
class Obstacle:
    """A reason to stop the host before anything is changed. The preview still lists the rest."""

    text: str
    # Whether it goes away by itself, as a job does.
    passing: bool = False
    # Whether it would be gone if the run were allowed to reboot.
    needs_consent: bool = False


@dataclass(frozen=True)
class PutOff:
    """Work that a later run must do. The host goes on with the rest unless it `stops`, and the exit status is 3."""

    text: str
    stops: bool = False
    # Whether the same command would do it now, if it were allowed to reboot.
    needs_consent: bool = False


# A finding goes into the summary and to the doctor, where a note is only logged.
Declared = Resource | Note | Obstacle | PutOff | Finding


@dataclass(frozen=True)
class StoredWheel:
    id: WheelId
    path: Path
    sha256: str
    # Whether its build asked for native code in every kernel. Otherwise the driver compiles many of them from PTX.
    native: bool


@dataclass(frozen=True)
class Election:
    """Who builds which wheel. `builder` is None if it is the host that asked."""

    wheel: WheelId
    builder: str | None
    # Whether this run is to wait for it.
    awaited: bool = True


class Lookups(Protocol):
    """
    Questions that a snapshot cannot answer. They change nothing. Those about the host give an Unknown if there is no
    answer, and the others raise HostError.
    """

    def stack(self, extra_cuda: str | None = None) -> Stack | None:
        """The host's stack, or None if it has no card. `extra_cuda` is one more toolkit than the settings name."""

    def offers(self) -> Offers: ...

    def offered(self, names: str, files: Files) -> Sequence[Offer]:
        """The offers of the packages that match a pattern, if apt's files were changed as in `files`."""

    def cuda_files(self) -> Files:
        """The key and the source of NVIDIA's repository."""

    def key(self, url: str, fingerprint: str, setting: str) -> bytes:
        """A repository's key, which must have that fingerprint. `setting` is the way to trust another."""

    def text_at(self, url: str) -> str:
        """A small file, or the words of the error."""

    def why_not_fetchable(self, url: str, *, may_lack: bool = False) -> str | Unknown | None:
        """
        Why the host cannot download a URL, if it cannot. A bare name is a package on the host's own index. With
        `may_lack`, the server need only answer.
        """

    def dead_environments(self) -> DeadEnvironments | Unknown:
        """The venvs in people's homes whose Python is gone. It takes seconds."""

    def usage(self, asked: Sequence[str], *, only_processes: bool = False) -> Usage:
        """Who uses what, with whatever may be using these paths."""

    def usage_for_reboot(self) -> Usage:
        """Who uses what, with the work that is not on the cards."""

    def kept_venvs(self, label: str, inputs: str) -> str | Unknown:
        """The folders of the old venvs that were made from those inputs, or "" if there is none."""

    def leftovers(self) -> Leftovers | Unknown: ...

    def added_packages(self, venv: str) -> Mapping[str, str] | Unknown:
        """The packages that people have installed in a venv themselves, each with how to install it again."""

    def unowned_file(self, folder: str) -> str | Unknown:
        """The first file in a folder that no package owns, or "" if there is none."""

    def free_bytes(self, folder: str) -> int | Unknown: ...

    def has_docker_login(self, entry: str) -> bool | Unknown: ...

    def docker_image(self, tag: str) -> Image | Unknown: ...

    def result_of(self, what: str, script: Script, first_line: str) -> ScriptResult | Unknown:
        """How a script that only looks ends, and what it prints after `first_line`."""

    def controller_file(self, setting: str, path: str) -> Path: ...

    def controller_bytes(self, path: Path) -> bytes | None: ...

    def wheel_problem(self, given: GivenWheel, path: Path) -> str | None:
        """Why a wheel on the controller will not do."""

    def controller_environment(self) -> Mapping[str, str]: ...

    def situation(self) -> Situation:
        """What decides whether the driver can be loaded again, or the host rebooted."""

    def why_no_trial_boot(self) -> str | Unknown | None:
        """Why a new kernel cannot be booted just once, with the running one to fall back on, if it cannot."""

    def is_controller(self) -> bool:
        """Whether the host is @local."""

    def run_id(self) -> str:
        """The name under which this run is journalled."""

    def account(self, user: str | None) -> Account | Unknown | None:
        """A user of the host, if there is one of that name. None asks about whoever logged in."""

    def runs(self, detailed: str | None = None) -> list[Run] | Unknown:
        """The host's runs, oldest first. The one named in `detailed` comes with its paths and its packages."""

    def run_to_undo(self, named: str | None) -> str | None:
        """The whole name of the run to reverse. It is chosen once, for all hosts."""

    def build_state(self) -> BuildState | Unknown: ...

    def stored_wheel(self, need: WheelId) -> StoredWheel | None: ...

    def election(self, need: WheelId) -> Election: ...


@dataclass(frozen=True)
class Context:
    """
    What a step knows of its host. A step cannot tell a preview from a run, except that in a preview the earlier changes
    are still `coming`.
    """

    machine: Machine
    settings: Settings
    lookups: Lookups
    coming: Sequence[Change] = ()
    # Whether operations that are not dlbox's are still to come before this one.
    after_others: bool = False
    extra_cuda: str | None = None

    @property
    def stack(self) -> Stack | None:
        return self.lookups.stack(self.extra_cuda)

    def file(self, path: str) -> File | None:
        """A file as the changes that are still to come will leave it."""
        found: File | None = Present(self.machine, self.coming).at(path, WantedFile, self.machine.files.get(path))
        return found

    def expects(self, *steps: str) -> bool:
        """Whether one of these steps has yet to make a change."""
        return any(change.step in steps for change in self.coming)


Declare = Callable[[Context], Iterable[Declared]]


@dataclass(frozen=True)
class Step:
    """One part of a deploy. `declare` yields what the host should have, and the engine makes it so."""

    # It names the step's log, and its lines in changes.jsonl.
    name: str
    title: str
    declare: Declare
    # Whether dl_box includes it.
    wanted: Callable[[Settings], object] = lambda _: True
    # The files and links that it compares or looks at, and the other parts of the host that only it needs.
    reads: Reads = Reads()
    # The parts of the stack that it needs room for, from `blockers.STEPS`.
    installs: tuple[str, ...] = ()
    needs_cards: bool = False
    # Checks the host once the step's changes are made, and may raise HostError.
    judge: Callable[[Context], Iterable[Note | PutOff]] = lambda _: ()
    # A toolkit that its stack has beside those of the settings.
    extra_cuda: str | None = None
    # What to do if the run stops after this step has made a change.
    cleanup: Action | None = None
    # Whether it may run on an OS or a processor that dlbox does not deploy to.
    runs_anywhere: bool = False
    # Whether its changes leave the host's software as it was, as a benchmark's do.
    only_observes: bool = False
    # Whether its changes take effect only after a reboot.
    needs_reboot: bool = False
    # Whether a driver that has replaced a working one must work by its end.
    finishes_swap: bool = False
    # Whether it may build TensorFlow for other hosts, which then wait for it.
    builds: bool = False
    # Whether it only puts back what this run has changed, which no hold stands in the way of.
    restores: bool = False
    # Whether it reverses runs of the journal.
    undoes: bool = False


def on_cards(declare: Callable[[Context, Stack], Iterable[Declared]]) -> Declare:
    """Declare a part of the GPU stack only on a host that has a card."""
    return lambda host: declare(host, stack) if (stack := host.stack) else [Note(why_left_alone(host.machine))]


def gpu_step(name: str, title: str, declare: Callable[[Context, Stack], Iterable[Declared]], **more: Any) -> Step:
    """A step that has a stack to work with, and leaves a host with no card alone. `more` are fields of `Step`."""
    return Step(name, title, on_cards(declare), needs_cards=True, **more)


def cuda_step(name: str, title: str, declare: Callable[[Context, Stack], Iterable[Declared]], **more: Any) -> Step:
    """As `gpu_step`, for a part that a host does not get if it is to have only its driver."""
    return gpu_step(name, title, lambda host, stack: declare(host, stack) if stack.toolkits else (), **more)


def why_left_alone(machine: Machine) -> str:
    if machine.gpus:
        return "Left alone: every NVIDIA card here is kept for a virtual machine."
    return "Left alone: there is no NVIDIA card here."


def obstacles(findings: Iterable[Finding]) -> Iterator[Obstacle]:
    return (Obstacle(str(finding), passing=finding.code == "gpu-busy") for finding in findings)


def refuse_on(findings: Iterable[Finding], kind: type[HostError] = HostError) -> None:
    """Stop the host if any of the findings is an error."""
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise kind(" ".join(map(str, errors)))

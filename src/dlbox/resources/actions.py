"""Folders that are made whole and then switched in, and deeds that have no state to compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dlbox import paths
from dlbox.remote.gauge import Gauge
from dlbox.remote.script import Script
from dlbox.resources.base import Change, Present, Resource
from dlbox.resources.packages import Packages
from dlbox.text import size


@dataclass(frozen=True)
class Source:
    """What a script gets as $FILE: a URL, a file on the controller, or with `ref`, a commit of a git repository."""

    location: str | Path
    sha256: str | None = None
    ref: str | None = None


@dataclass(frozen=True)
class Tree(Resource):
    """A folder that its script stages aside, proves, and then gives its name: a venv, cuDNN or Bazel."""

    description: str
    path: str
    script: Script
    present: bool = False
    source: Source | None = None
    megabytes: int = 0
    advice: str = ""
    # Whether uv fetches what goes into it.
    is_from_index: bool = False

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        return None if self.present or present.changes(self) else (None, self.path)

    @property
    def changes_stack(self) -> bool:
        return self.path.startswith((paths.HOME, paths.CUDA)) and not self.path.startswith(paths.BAZEL)

    @property
    def folders(self) -> list[str]:
        return [self.path.rpartition("/")[0]]

    @property
    def identity(self) -> str:
        return f"tree:{self.path}"

    def details(self, change: Change, diff: bool) -> Iterator[str]:
        room = f", up to about {size(self.megabytes * 1e6)}; its exact size is known after the install"
        if self.megabytes or self.path not in self.description:
            yield f"in {self.path}{room if self.megabytes else ''}"

    def script_for(self, change: Change) -> Script:
        return self.script

    def gauge(self, change: Change) -> Gauge:
        if not self.is_from_index:
            return Gauge()
        return Gauge("fetching", f"{paths.CACHE}/uv", self.megabytes * 10**6, is_cache=True)


@dataclass(frozen=True)
class Action(Resource):
    """A deed with no state to compare. It is made if it is `due`, or if one of the resources in `after` changes."""

    key: str
    description: str
    script: Script | None
    due: bool = True
    after: Sequence[Resource] = ()
    # Whether the host cannot show that it has been made. It is then made only once in a step.
    once: bool = False
    # Whether it replaces anything that the journal does not keep.
    irreversible: bool = False
    # Whether apt's lists must be fresh for it.
    needs_lists: bool = False
    source: Source | None = None
    advice: str = ""
    needs_idle: bool = False

    @property
    def identity(self) -> str:
        return self.key

    @property
    def is_reversible(self) -> bool:
        return not self.irreversible

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        wanted = self.due or any(map(present.changes, self.after))
        return (None, None) if wanted and not present.changes(self) else None

    def script_for(self, change: Change) -> Script | None:
        return self.script


@dataclass(frozen=True)
class Download(Action):
    """An action that fetches the packages which a transaction of a later run will need."""

    packages: Packages | None = None


@dataclass(frozen=True)
class Reboot(Action):
    """A reboot, after which the engine waits until the host is back. That of the controller is the run's last act."""

    is_last_act: bool = False

    @property
    def interrupts_host(self) -> bool:
        return True


class Measure(Action):
    """A run of the benchmark, whose result the engine shows."""


@dataclass(frozen=True)
class Compile(Action):
    """
    The start of a build. If it is `awaited`, the engine follows it to its end, and fails unless it leaves the wheel
    that `wheel` names, if any.
    """

    wheel: str | None = None
    awaited: bool = True


class CollectWheel(Action):
    """The engine takes the wheel that this host was elected to build into the controller's store."""


class AwaitWheel(Action):
    """The engine waits for the host that was elected to build."""

"""The controller's copy of the trials, for a canary that dies when no other host of its kind could be told of it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import msgspec

from dlbox.controller import files as controller_files
from dlbox.errors import HostError
from dlbox.remote.shell import RUN_ID
from dlbox.rollout.records import Goal, Stage, Target, Trial

T = TypeVar("T")


@dataclass(frozen=True)
class _Contents:
    trials: tuple[Trial, ...]
    format: int = 2


@dataclass(frozen=True)
class _FirstFormat:
    """Each host that had not passed had a file of its own, in a folder."""

    kind: str
    run: str


class Notebook:
    def __init__(self, inventory: str) -> None:
        name = hashlib.sha256(bytes(Path(inventory).resolve())).hexdigest()[:16]
        self._old_folder = controller_files.folder("XDG_DATA_HOME", ".local/share", "rounds") / name
        self._path = self._old_folder.with_suffix(".json")

    def read(self) -> list[Trial]:
        trials = list(_decode(self._path, _Contents).trials) if self._path.exists() else []
        for path in self._old_folder.glob("*.json"):
            name, old = unquote(path.stem), _decode(path, _FirstFormat)
            goal = Goal(old.run, 0, old.kind, Target())
            trials.append(Trial(f"named {name}", name, 0, goal, Stage.FAILED, runs=(old.run,)))
        return trials

    def write(self, trials: Iterable[Trial]) -> None:
        partial = self._path.with_suffix(f".{RUN_ID}")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(msgspec.json.encode(_Contents(tuple(trials))))
            partial.replace(self._path)
            for path in self._old_folder.glob("*.json"):
                path.unlink()
        except OSError as error:
            raise HostError(f"Cannot write {self._path}: {error.strerror}.") from None


def _decode(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise HostError(f"Cannot read {path}: {error}. If no host is failing its update, delete that file.") from None

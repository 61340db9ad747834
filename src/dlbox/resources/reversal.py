"""The reverse of an entry in a host's journal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dlbox import paths
from dlbox.journal import Item
from dlbox.machine import Job
from dlbox.remote.script import Script
from dlbox.resources.base import Change, Present, Resource


@dataclass(frozen=True)
class Reversal(Resource):
    """Of its paths. The reverse of a transaction is another `Packages`."""

    description: str
    entry: str
    items: Sequence[Item]

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        return None if present.changes(self) else (None, None)

    def details(self, change: Change, diff: bool) -> Iterator[str]:
        firsts = {item.path: item for item in reversed(self.items) if item.kind != "parent"}
        for path, item in sorted(firsts.items()):
            if not path.startswith(paths.JOURNAL):
                yield f"{'remove' if item.before == 'absent' else 'restore'} {path}"

    def disturbs(self, change: Change, job: Job) -> bool:
        loaded_from = (paths.CUDA, paths.CUDNN, paths.VENVS, paths.LOADER_CONF)
        return any(item.kind != "parent" and item.path.startswith(loaded_from) for item in self.items)

    @property
    def folders(self) -> list[str]:
        return [item.path.rpartition("/")[0] for item in self.items]

    def script_for(self, change: Change) -> Script:
        return Script("change/reverse", self.entry)

"""The reverse of an entry in a host's journal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dlbox import paths
from dlbox.records import journal
from dlbox.remote.script import Script
from dlbox.resources.base import Change, Item, Present, Resource


@dataclass(frozen=True)
class Reversal(Resource):
    """Put back the paths that an entry has changed. The reverse of a transaction is another `Packages`."""

    key: str
    description: str
    script: Script
    items: Sequence[journal.Item]

    @property
    def identity(self) -> str:
        return self.key

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        return None if present.changes(self) else (None, None)

    def details(self, change: Change, diff: bool) -> Iterator[Item]:
        firsts = {item.path: item for item in reversed(self.items) if item.kind != "parent"}
        for path, item in sorted(firsts.items()):
            if not path.startswith(paths.JOURNAL):
                verb = "remove" if item.before == "absent" else "restore"
                yield Item(f"{verb} {path}", verb, "paths", path)

    def disturbs_jobs(self, change: Change) -> bool:
        loaded_from = (paths.CUDA, paths.CUDNN, paths.VENVS, paths.LOADER_CONF)
        return any(item.kind != "parent" and item.path.startswith(loaded_from) for item in self.items)

    @property
    def changes_stack(self) -> bool:
        return True

    @property
    def folders(self) -> list[str]:
        return [item.path.rpartition("/")[0] for item in self.items]

    def script_for(self, change: Change) -> Script:
        return self.script

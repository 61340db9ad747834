"""Files and links."""

import difflib
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dlbox import paths
from dlbox.records.system import File as FoundFile
from dlbox.remote.script import Script
from dlbox.resources.base import Change, Item, Present, Resource
from dlbox.text import without_secrets

_PASSWORD_IN_URL = re.compile(rb"//[^/\s]+@")


@dataclass(frozen=True)
class File(Resource):
    """
    A file with this content, or with None, no such file. Content without dlbox's mark, under /etc, is an edit to
    someone's own file, which keeps its mode. A file of dlbox's with a password in it is for root alone.
    """

    path: str
    content: bytes | None
    mode: int = 0o644
    description: str = ""

    def __post_init__(self) -> None:
        default = f"{'remove' if self.content is None else 'write'} {self.path}"
        object.__setattr__(self, "description", self.description or default)

    @property
    def identity(self) -> str:
        return f"file:{self.path}"

    @property
    def is_edit(self) -> bool:
        return self.path.startswith("/etc/") and paths.MARK.encode() not in (self.content or b"")

    @property
    def folders(self) -> list[str]:
        return [self.path.rpartition("/")[0]]

    def _on_host(self, present: Present) -> FoundFile | None:
        return present.machine.files.get(self.path)

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        now, wanted = present.at(self.path, File, self._on_host(present)), None
        if self.content is not None:
            wanted = FoundFile(self.content, self._mode_in_place_of(now))
        return None if now == wanted else (now, wanted)

    def _mode_in_place_of(self, now: FoundFile | None) -> int:
        if now and self.is_edit:
            return now.mode
        is_private = self.path.startswith("/etc/") and _PASSWORD_IN_URL.search(self.content or b"")
        return 0o600 if is_private else self.mode

    def details(self, change: Change, diff: bool) -> Iterator[str | Item]:
        if self.path not in self.description:
            verb = "write" if change.after else "remove"
            line = f"{verb} {self.path}"
            yield line if diff or self.is_edit else Item(line, verb, "files", self.path)
        if change.before and change.after and change.before.mode != change.after.mode:
            yield f"mode {change.before.mode:o} -> {change.after.mode:o}"
        if diff:
            yield from self._lines(change.before, change.after)

    def _lines(self, before: FoundFile | None, after: FoundFile | None) -> Iterator[str]:
        """The lines that differ. The others are not shown, since they may hold anything."""
        if self.sensitive or any(b"\0" in one.content for one in (before, after) if one):
            yield "| (a secret, not shown)" if self.sensitive else "| (not text)"
            return
        old, new = (one.text.splitlines() if one else [] for one in (before, after))
        for line in list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]:
            if not line.startswith("@@"):
                yield f"| {without_secrets(line)}"

    def script_for(self, change: Change) -> Script:
        if change.after is None:
            return Script("change/remove", path=self.path)
        expected = hashlib.sha256(change.before.content).hexdigest() if change.before else "absent"
        mode, content = f"{change.after.mode:o}", change.after.content
        return Script(
            "change/file", path=self.path, mode=mode, content=content, is_edit=self.is_edit, expected=expected
        )


@dataclass(frozen=True)
class UserFile(File):
    """A file that its owner reads and writes, since root would follow whatever links they had put in its way."""

    owner: str = "root"
    found: FoundFile | None = None
    secret: bool = False

    @property
    def sensitive(self) -> bool:
        return self.secret

    @property
    def is_reversible(self) -> bool:
        return False

    @property
    def folders(self) -> list[str]:
        return []  # root may have no say on a shared home

    def _on_host(self, present: Present) -> FoundFile | None:
        return self.found

    def script_for(self, change: Change) -> Script:
        write = Script("project/file", path=self.path, mode=f"{self.mode:o}", content=self.content)
        return Script("project/as-owner", owner=self.owner, script=write)


@dataclass(frozen=True)
class Link(Resource):
    """A symbolic link, or with no target, nothing at the path. A file or a folder there goes to the backups."""

    path: str
    target: str | None
    description: str = ""

    def __post_init__(self) -> None:
        default = f"point {self.path} at {self.target}" if self.target else f"remove {self.path}"
        object.__setattr__(self, "description", self.description or default)

    @property
    def folders(self) -> list[str]:
        return [self.path.rpartition("/")[0]]

    @property
    def identity(self) -> str:
        return f"link:{self.path}"

    def disturbs_jobs(self, change: Change) -> bool:
        is_library = self.path.startswith(paths.CUDA) and not re.search("/(stubs|nvvm|include)/", self.path)
        return is_library and change.before is not None

    def _on_host(self, present: Present) -> str | None:
        return present.machine.links.get(self.path)

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        now = present.at(self.path, Link, self._on_host(present))
        return None if now == self.target else (now, self.target)

    def details(self, change: Change, diff: bool) -> Iterator[str | Item]:
        if change.before == "":  # something is there, and it is not a link
            yield Item(f"move {self.path} to the backups", "move to the backups", "files", self.path)
        if self.path in self.description:
            return
        if self.target:
            yield Item(f"{self.path} -> {self.target}", "make", "links", self.path)
        elif change.before:
            yield Item(f"remove {self.path}", "remove", "links", self.path)

    def script_for(self, change: Change) -> Script:
        if self.target:
            return Script("change/link", path=self.path, target=self.target)
        return Script("change/remove", path=self.path)


class DefaultToolkit(Link):
    """/usr/local/cuda, which may lead to its toolkit by way of update-alternatives."""

    def _on_host(self, present: Present) -> str | None:
        return present.machine.cuda.default

    def script_for(self, change: Change) -> Script:
        return Script("change/select-cuda", toolkit=self.target)

"""
One hold as it is stored: a symbolic link in a folder that anyone may write to.

The link's owner is the holder, and its target is the text "1|UNTIL|PROCESS|REASON". A link is made in one step, and
root can read it without opening a file that a user has chosen.
"""

from __future__ import annotations

import re
from typing import NamedTuple

LONGEST_REASON = 200
NAME = re.compile("[0-9a-f]{6}")
_TEXT = re.compile(r"1\|(\d{1,11})\|(?:(\d{1,9})/(\d{1,20})/([0-9a-f-]{36}))?\|(.*)", re.ASCII | re.DOTALL)


class Process(NamedTuple):
    """One process. Its start, in ticks, and the id of its boot tell it from a later one with the same number."""

    pid: int
    started: int
    boot: str


class Entry(NamedTuple):
    until: int
    reason: str
    # The hold ends with this process, if there is one.
    process: Process | None = None

    def __str__(self) -> str:
        return f"1|{self.until}|{'/'.join(map(str, self.process or ()))}|{self.reason}"

    def end(self, made: float, limit: int) -> int:
        """When it expires. The limit counts from when the link was made, which its owner cannot set."""
        return min(self.until, int(made) + limit)


def parse(target: str) -> Entry | None:
    """The hold in a link's target, or None if it is not one."""
    found = _TEXT.fullmatch(target)
    if not found:
        return None
    reason = "".join(letter if letter.isprintable() else " " for letter in found[5][:LONGEST_REASON])
    return Entry(int(found[1]), reason, Process(int(found[2]), int(found[3]), found[4]) if found[2] else None)


def limit_in(text: str) -> int:
    """The longest hold in seconds, from the text of the file that dlbox writes. 0, as for no text, allows no hold."""
    found = re.search(r"^(\d{1,11})$", text, re.MULTILINE | re.ASCII)
    return int(found[1]) if found else 0

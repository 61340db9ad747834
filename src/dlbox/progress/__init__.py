"""A line for each host's long work at the foot of a terminal, with how far it has come and the time left."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dlbox.progress.board import Board


@dataclass(frozen=True)
class Progress:
    """How far some work has come. Where `phase` changes, counting begins again."""

    phase: str = ""
    done: int | None = None
    total: int | None = None
    is_in_bytes: bool = True
    # Whether the total is only an estimate.
    is_rough: bool = False
    last_line: str = ""


def is_live() -> bool:
    """Whether progress is drawn. Where it is not, long work logs a plain line from time to time."""
    return os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb"


@contextmanager
def line(host: str, description: str) -> Iterator[Callable[[Progress], None]]:
    """
    Give the function with which some work tells how far it has come. Its line appears at the first call. The work goes
    on if the terminal has gone.
    """
    key, is_shown = object(), False

    def show(progress: Progress) -> None:
        nonlocal is_shown
        if is_live():
            is_shown = True
            with suppress(OSError):
                _board().show(key, host, description, progress)

    try:
        yield show
    finally:
        if is_shown:
            with suppress(OSError):
                _board().remove(key)


@cache
def _board() -> "Board":
    from dlbox.progress.board import Board  # rich is slow to import

    return Board(sys.stderr)

"""The drawing of the hosts' progress, by rich."""

import sys
from typing import Any, TextIO

from rich import progress as rich
from rich.console import Console
from rich.file_proxy import FileProxy
from rich.table import Column

from dlbox.durations import in_words
from dlbox.progress import Progress
from dlbox.text import printable, size

# On a narrower terminal, the bar would crowd out the words that say what is being done.
_WIDTH_FOR_A_BAR = 110


class _AboveTheBoard(FileProxy):
    """A stream whose lines appear above the board. It names its encoding, or else click would go round it."""

    encoding = "utf-8"


class Board:
    """The lines of progress. They are on the screen only during work, so that they are never in a question's way."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._tasks = stream, dict[object, rich.TaskID]()
        console = Console(file=stream, soft_wrap=True)
        bar = [rich.BarColumn(12)] if console.width >= _WIDTH_FOR_A_BAR else []
        self._display = rich.Progress(
            _cell("{task.fields[host]}", style="bold"),
            _cell("{task.description}", ratio=1),
            *bar,
            _cell("{task.fields[amount]}"),
            console=console,
            transient=True,
            expand=True,
            # To start rich's refresh thread would let another host's greenlet in, while the board is half set up.
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def show(self, key: object, host: str, description: str, progress: Progress) -> None:
        if not self._tasks:
            self._display.start()
            # Ctrl-C ends dlbox at once, which would leave the cursor hidden.
            self._display.console.show_cursor()
            sys.stderr = _AboveTheBoard(self._display.console, self._stream)
        if key in self._tasks and self._task(key).fields["phase"] != progress.phase:
            self._display.remove_task(self._tasks.pop(key))
        if key not in self._tasks:
            fields: dict[str, Any] = {"host": printable(host), "phase": progress.phase}
            self._tasks[key] = self._display.add_task(
                "", total=None, completed=progress.done or 0, visible=False, **fields
            )
        doing = progress.phase or progress.last_line
        self._display.update(
            self._tasks[key],
            description=printable(f"{description}: {doing}" if doing else description),
            completed=progress.done,
            total=progress.total and max(progress.total, (progress.done or 0) + 1),
        )
        self._display.update(self._tasks[key], amount=_amount(progress, self._task(key)), visible=True, refresh=True)

    def remove(self, key: object) -> None:
        if key in self._tasks:
            self._display.remove_task(self._tasks.pop(key))
        if self._tasks:
            self._display.refresh()
        else:
            above, sys.stderr = sys.stderr, self._stream
            above.flush()
            self._display.stop()

    def _task(self, key: object) -> rich.Task:
        return next(task for task in self._display.tasks if task.id == self._tasks[key])


def _cell(template: str, style: str = "none", ratio: int | None = None) -> rich.TextColumn:
    column = Column(no_wrap=True, overflow="ellipsis", ratio=ratio)
    return rich.TextColumn(template, style=style, markup=False, table_column=column)


def _amount(progress: Progress, task: rich.Task) -> str:
    """How much is done and the time left, or where that is not known, the time so far."""
    so_far = f"for {in_words(round(task.elapsed or 0))}"
    if progress.done is None:
        return so_far
    if not progress.total or progress.done > progress.total:
        return f"{size(progress.done)}, {so_far}" if progress.is_in_bytes else so_far
    amount = f"{progress.done / progress.total:.0%}"
    if progress.is_in_bytes:
        amount = f"{size(progress.done)} of {'about ' if progress.is_rough else ''}{size(progress.total)}"
    left = task.time_remaining
    return f"{amount}, {in_words(round(left))} left" if left else f"{amount}, {so_far}"

"""The block that `dlbox freeze` prints, or writes into a group's file."""

import json
import re
from pathlib import Path

from dlbox.commands.freeze import Frozen
from dlbox.errors import HostError
from dlbox.text import printable, with_last_line_ended

_START, _END = "# From here to the end mark, written by `dlbox freeze`.", "# The end of what `dlbox freeze` wrote."


def block_for(members: dict[str, Frozen]) -> str:
    one = next(iter(members.values()))
    comments = (
        f"# {' '.join(printable(line).split())}" for line in (f"The stack of {', '.join(members)}.", *one.warnings)
    )
    values = (f"{key} = {_python(value)}" for key, value in one.settings.items())
    return "\n".join((_START, *comments, *values, _END, ""))


def _python(value: object) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, indent=4 if isinstance(value, dict) else None)


def with_block(path: Path, block: str) -> bytes:
    """A group's file with the block. Whatever else it holds stays, and the block comes last, so that it counts."""
    before = path.read_bytes() if path.is_file() else b""
    marks = re.findall(f"{re.escape(_START)}|{re.escape(_END)}".encode(), before)
    if marks not in ([], [_START.encode(), _END.encode()]):
        raise HostError(f"The two marks in {path} are not a pair, so it is kept. Remove the old block.")
    kept = re.sub(f"(?s){re.escape(_START)}.*?{re.escape(_END)}\r?\n?".encode(), b"", before)
    return with_last_line_ended(kept) + block.encode()

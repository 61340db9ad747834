"""What a check finds, and the commands that it prints."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from dlbox.text import without_passwords
from dlbox.venv_tool.distributions import Distribution
from dlbox.venv_tool.fitting import torch_index
from dlbox.venv_tool.host import tool


@dataclass(frozen=True)
class Fault:
    """`words` is a sentence that names the package and the cause. A remark does not fail the check."""

    words: str
    mend: str = ""
    is_mend_tried: bool = False
    is_remark: bool = False

    def __str__(self) -> str:
        tried = " The mend has been tried, and works." if self.is_mend_tried else ""
        words = f"Note, which fails nothing: {self.words}" if self.is_remark else self.words
        return f"{words}{tried} To mend it:\n\n    {self.mend}\n" if self.mend else words


@dataclass(frozen=True)
class Environment:
    """The environment that is being checked. `said` is its own Python's answer to `contents` in trial.py."""

    python: Path
    said: Mapping[str, Any]
    packages: Mapping[str, Distribution]

    @property
    def folder(self) -> Path:
        return self.python.parent.parent

    def pip(self, verb: str, *arguments: str) -> str:
        """The command line that runs pip in this environment, or uv if it has no pip."""
        if self.said["pip"]:
            return shlex.join(
                [str(self.python), "-m", "pip", verb, *(["-y"] if verb == "uninstall" else []), *arguments]
            )
        return shlex.join([tool("uv") or "uv", "pip", verb, "--python", str(self.python), *arguments])

    def add(self, *packages: str) -> str:
        """The command line that adds those packages with dlbox-venv."""
        return shlex.join(["dlbox-venv", "add", *packages, str(self.folder)])

    def reinstall(self, package: Distribution) -> str:
        """The command that gets this very package again, from where it came."""
        tag = re.fullmatch(r"cu\d+|cpu", package.version.partition("+")[2])
        index = ["--index-url", torch_index(tag[0])] if tag and not package.origin else []
        editable = ["-e"] if package.is_editable else []
        return without_passwords(
            self.pip("install", "--force-reinstall", "--no-deps", *index, *editable, package.source)
        )

"""Put a question of trial.py or loading.py to a Python, in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping

from dlbox.venv_tool.host import Refusal, source_of

# The system's Python asks for the cards, so that a broken environment is not taken for a broken host.
OWN_PYTHON = Path(sys.executable)


def ask(python: Path, what: str, path: list[str] | None = None) -> dict[str, Any]:
    """The answer of trial.py, with that LD_LIBRARY_PATH. A crash leaves what it had found until then."""
    return run(python, "trial.py", what, variables={} if path is None else {"LD_LIBRARY_PATH": ":".join(path)})


def run(
    python: Path, program: str, *arguments: str, variables: Mapping[str, str], given: object = None
) -> dict[str, Any]:
    """Run one of this package's programs with `given` as JSON on its input, and merge the lines of JSON it prints."""
    isolation = ["-I"] if python is OWN_PYTHON else []
    try:
        done = subprocess.run(
            [python, *isolation, "-c", source_of(program), *arguments],
            input=json.dumps(given).encode(),
            capture_output=True,
            env={**os.environ, **variables},
            cwd="/",
            timeout=600,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"{python} does not run ({type(error).__name__}).") from None
    answer: dict[str, Any] = {}
    for line in done.stdout.decode(errors="replace").splitlines():
        answer.update(json.loads(line[6:]) if line.startswith("dlbox {") else {})
    if done.returncode and "error" not in answer:
        answer["error"] = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300] or "it crashed"
    return answer

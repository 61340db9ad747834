"""Child processes under a time limit."""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Mapping, Sequence

from dlbox.benchmark import Result

_ROOT = str(Path(__file__).parents[2])


def _spawn(command: Sequence[str], environment: Mapping[str, str], **streams: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, env={**os.environ, **environment}, start_new_session=True, bufsize=0, **streams)


def _end(process: subprocess.Popen[bytes], limit: float) -> int | None:
    """Wait for a process, and kill it at the limit. Give its exit status, or None if it had to be killed."""
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # one that is stuck in the driver cannot be killed
            process.wait(5)
        return None


def _cause(status: int | None, limit: float, output: IO[bytes]) -> str:
    if status is None:
        how = f"it hung, and was stopped after {limit:g} s"
    else:
        how = f"it crashed with {signal.Signals(-status).name}" if status < 0 else f"it exited with status {status}"
    lines = [line.strip() for line in _tail(output).splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower() and not line.startswith(("raise ", "File "))]
    said = " ".join(dict.fromkeys([*errors[-2:], *lines[-1:]]))
    return f"{how}: {said[:600]}" if said else how


def _tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - 65536))
    return output.read().decode(errors="replace")


def run(command: Sequence[str], environment: Mapping[str, str], limit: float) -> Result:
    """Run a program to its end. A line of its output that starts with "dlbox " is JSON to add to the result."""
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        try:
            process = _spawn(command, environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        except OSError as error:
            return {"failed": f"it could not be started: {error}"}
        status = _end(process, limit)
        if status != 0:
            return {"failed": _cause(status, limit, output)}
        result = {"seconds": time.monotonic() - start}
        for line in _tail(output).splitlines():
            if line.startswith("dlbox {"):
                result.update(json.loads(line[6:]))
        return result


class Worker:
    """A `dlbox.benchmark.worker` process. After a failure, the next request gets a fresh one."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], limit: float) -> None:
        self._command = [sys.executable, "-m", "dlbox.benchmark.worker", *arguments]
        self._environment = {**environment, "PYTHONPATH": os.pathsep.join([_ROOT, *filter(None, sys.path)])}
        self._limit = limit
        self._process: subprocess.Popen[bytes] | None = None
        self._hung = False

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = _spawn(self._command, self._environment, stderr=self._errors, **pipes)
        return self._process

    def ask(self, *request: object, extra_seconds: float = 0) -> Result:
        if self._hung:
            return {"failed": "it was not tried, since an earlier measurement hung"}
        process, limit = self.start(), self._limit + extra_seconds
        assert process.stdin and process.stdout
        line, deadline = b"", time.monotonic() + limit
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps(request).encode() + b"\n")
        while not line.endswith(b"\n"):
            self._hung = not select.select([process.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            chunk = b"" if self._hung else process.stdout.read(65536)
            if not chunk:
                failure = {"failed": _cause(_end(process, 0 if self._hung else 5), limit, self._errors)}
                self.close()
                return failure
            line += chunk
        answer: Result = json.loads(line)
        if "failed" in answer:
            self.close()  # a CUDA error sticks to its context
        return answer

    def close(self) -> None:
        if self._process and self._process.stdin and self._process.stdout:
            self._process.stdin.close()
            _end(self._process, 10)
            self._process.stdout.close()
            self._errors.close()
        self._process = None

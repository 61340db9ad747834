"""
What `dlbox-venv check` runs in the environment's own Python in order to load packages, each in a child process. It
reads its tasks as JSON, prints a line for each, and keeps to Python 3.6.
"""

import ctypes
import importlib
import json
import os
import re
import signal
import sys
from typing import Callable

_PATIENCE_SECONDS = 120
_CANNOT_LOAD = (
    r"undefined symbol|cannot open shared object|GLIBC|executable stack|NumPy 1|numpy\.(core|dtype)|_ARRAY_API"
)


def say(name: str, **found: object) -> None:
    os.write(1, f"\ndlbox {json.dumps({name: found})}\n".encode())


def error_of(action: "Callable[[str], object]", argument: str) -> "str | None":
    try:
        action(argument)
    except BaseException as error:
        # A package often wraps the loader's own words in advice of its own.
        chain = [error, error.__cause__ or error.__context__]
        return " ".join(" ".join(f"{type(one).__name__}: {one}".split())[:600] for one in chain if one)
    return None


def load(name: str, task: "dict[str, list[str]]") -> None:
    signal.alarm(_PATIENCE_SECONDS)
    errors = [error_of(importlib.import_module, module) for module in task["modules"]]
    error = errors[0] if errors and all(errors) else None
    # A package may have modules and libraries for several PyTorches or CUDAs, so one that loads is enough.
    if not error and task["extensions"] and all(error_of(importlib.import_module, one) for one in task["extensions"]):
        # A package may load its module in a way of its own, as OpenCV does, so only the loader's complaints count.
        complaint = error_of(importlib.import_module, task["extensions"][0])
        error = complaint if re.search(_CANNOT_LOAD, complaint or "") else None
    libraries = [error_of(ctypes.CDLL, path) for path in task["libraries"]]
    missing = [soname for soname in task["sonames"] if error_of(ctypes.CDLL, soname)]
    say(
        name,
        error=error,
        library_errors=libraries if all(libraries) else [],
        missing=missing,
    )


def main() -> None:
    tasks, first = json.loads(sys.stdin.read())
    for module in first:
        error_of(importlib.import_module, module)
    running = {}  # type: dict[int, str]
    while tasks or running:
        if tasks and len(running) < len(os.sched_getaffinity(0)):
            name, task = tasks.popitem()
            child = os.fork()
            if not child:
                load(name, task)
                os._exit(0)
            running[child] = name
            continue
        child, status = os.wait()
        name = running.pop(child, "")
        if name and os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM:
            say(name, is_slow=True)
        elif name and status:
            ending = signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else "an exit"
            say(name, error=f"it ends the process with {ending}")
    os._exit(0)


if __name__ == "__main__":
    main()

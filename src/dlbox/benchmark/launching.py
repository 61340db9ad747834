"""Start the benchmark's child processes, each on the cards that it is to see."""

from __future__ import annotations

import re
import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Mapping, Sequence, TypeVar

from dlbox.benchmark import Result, children
from dlbox.benchmark.children import Worker

T = TypeVar("T")

# A program's time limit, as a multiple of a measurement's. Compiling a whole framework's PTX can take minutes.
_PROGRAM_PATIENCE = 8


class Launcher:
    def __init__(self, options: Namespace) -> None:
        self._arguments = [options.cuda_home, str(cuda_major(options.cuda_home))]
        self._limit = options.time_limit

    def worker(self, environment: Mapping[str, str]) -> Worker:
        return Worker(self._arguments, environment, self._limit)

    def ask_once(self, environment: Mapping[str, str], *request: object) -> Result:
        """Put one request to a worker of its own."""
        worker, start = self.worker(environment), time.monotonic()
        try:
            return {**worker.ask(*request), "seconds": time.monotonic() - start}
        finally:
            worker.close()

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> Result:
        return children.run(command, environment, self._limit * _PROGRAM_PATIENCE)


def only(*cards: Result) -> dict[str, str]:
    """The environment in which a process sees these cards and no others."""
    return {"CUDA_VISIBLE_DEVICES": ",".join(card["uuid"] for card in cards)}


def in_parallel(action: Callable[[T], None], items: list[T]) -> None:
    with ThreadPoolExecutor(max(1, len(items))) as pool:
        list(pool.map(action, items))


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cuda_major(cuda_home: str) -> int:
    """The major version of the toolkit in that folder, as the soname of its cuBLAS tells it."""
    names = " ".join(path.name for path in Path(cuda_home, "lib64").glob("libcublas.so.*"))
    return max(map(int, re.findall(r"libcublas\.so\.(\d+)", names)), default=12)

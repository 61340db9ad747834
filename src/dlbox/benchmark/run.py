"""The order of the measurements. Cards work in parallel wherever they do not disturb each other."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Callable, Mapping, TypeVar

from dlbox.benchmark import FORMAT, Result, children, collective, native
from dlbox.benchmark.children import Worker

T = TypeVar("T")

_HERE = Path(__file__).parent
_LOAD_SECONDS = 0.2
# Compiling a whole framework's PTX has been seen to take minutes.
_PROGRAM_PATIENCE = 8


class Benchmark:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self._major = _cuda_major(options.cuda_home)

    def measure(self) -> Result:
        start = time.monotonic()
        result: Result = {"format": FORMAT, "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        result.update(stack=self.options.stack, run=self.options.run)
        result["environment"] = {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
        survey = self._once({}, "survey")
        cards = survey.pop("gpus", [])
        result.update(survey, gpus=cards)
        idle = [card for card in cards if not card["busy"]]
        if idle:
            with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
                # nvcc needs no card, so it works while the rates are measured.
                program = pool.submit(self._compile, idle, folder)
                native_libraries = self._rates(idle, folder)
                working = [card for card in idle if "failed" not in card["tests"]["device"]]
                result.update(self._between_cards(working))
                if not self.options.rates_only and working:
                    self._software(working, native_libraries, program.result())
        return {**result, "seconds": time.monotonic() - start}

    def _between_cards(self, cards: list[Result]) -> Result:
        if len(cards) < 2:
            return {"peers": []}
        result: Result = {"peers": self._peers(cards)}
        if nccl := next(filter(None, (collective.library_of(python) for _, python in self.options.framework)), None):
            _say("reducing over all cards with NCCL")
            result["all_reduce"] = self._once(_only(*cards), "all_reduce", nccl, len(cards))
        return result

    def _worker(self, environment: Mapping[str, str]) -> Worker:
        return Worker([self.options.cuda_home, str(self._major)], environment, self.options.time_limit)

    def _once(self, environment: Mapping[str, str], *request: object) -> Result:
        worker, start = self._worker(environment), time.monotonic()
        try:
            return {**worker.ask(*request), "seconds": time.monotonic() - start}
        finally:
            worker.close()

    def _rates(self, cards: list[Result], folder: str) -> set[str]:
        """Measure each card. It gives the UUIDs of those that ran cuBLAS and cuDNN with no PTX compiled."""
        caches = {card["uuid"]: native.Cache(f"{folder}/{card['uuid']}") for card in cards}
        workers = {card["uuid"]: self._worker({**_only(card), **caches[card["uuid"]].environment}) for card in cards}
        native_libraries = set()

        def alone(card: Result) -> None:
            worker = workers[card["uuid"]]
            tests = card["tests"] = {"device": worker.ask("device")}
            if "failed" in tests["device"]:
                return
            tests["counters_before"] = worker.ask("counters")
            tests["memory"] = worker.ask("memory")
            own_code = caches[card["uuid"]].files()
            # Slowest last: its long run would leave the card hot and throttled for the others.
            for precision in reversed(tests["device"].pop("precisions")):
                tests[precision] = worker.ask("product", precision)
            if not self.options.no_cudnn:
                tests["convolution"] = worker.ask("convolution")
            # This program's own PTX shows that the cache is being written to.
            if own_code and caches[card["uuid"]].files() == own_code:
                native_libraries.add(card["uuid"])

        def together(name: str, precision: str | None, seconds: float, card: Result) -> None:
            tests = card["tests"]
            usable = [one for one in ([precision] if precision else ["fp16", "fp32"]) if "rate" in tests.get(one, {})]
            if usable:
                tests[name] = workers[card["uuid"]].ask(
                    "load", usable[0], seconds, name == "soak", extra_seconds=seconds
                )

        def check_memory(card: Result) -> None:
            card["tests"]["memory_check"] = workers[card["uuid"]].ask("memory_check")

        try:
            _say("measuring the rates")
            _each(alone, cards)
            working = [card for card in cards if "failed" not in card["tests"]["device"]]
            # One at a time: cards share the host's memory, and often a switch.
            for card in working:
                answer = workers[card["uuid"]].ask("pinned")
                card["tests"].update({"to_device": answer} if "failed" in answer else answer)
            for precision in ("fp32", "fp16"):
                _each(partial(together, f"load_{precision}", precision, _LOAD_SECONDS), working)
            # After the rates: the driver goes on clearing memory that is freed, and would slow the next test.
            _each(check_memory, working)
            if self.options.soak:
                _say(f"holding the load for {self.options.soak:g} minutes")
                _each(partial(together, "soak", None, self.options.soak * 60), working)
            for card in working:
                card["tests"]["counters"] = workers[card["uuid"]].ask("counters")
        finally:
            _each(Worker.close, list(workers.values()))
        return native_libraries

    def _peers(self, cards: list[Result]) -> list[Result]:
        answer = self._once(_only(*cards), "peers", len(cards))
        pairs = answer.get("peers", [{**answer, "source": 0, "target": 1}])
        return [{**pair, **{end: cards[pair[end]]["address"] for end in ("source", "target")}} for pair in pairs]

    def _compile(self, cards: list[Result], folder: str) -> str | Result:
        """Build check.cu for the cards. It gives the program's path, or the failure."""
        targets = {card["capability"].replace(".", "") for card in cards if card["capability"]}
        flags = [f"-gencode=arch=compute_{target},code=sm_{target}" for target in sorted(targets)]
        nvcc = [f"{self.options.cuda_home}/bin/nvcc", *flags, str(_HERE / "check.cu"), "-o", f"{folder}/check"]
        built = children.run(nvcc, {}, self.options.time_limit * _PROGRAM_PATIENCE)
        return built if "failed" in built else f"{folder}/check"

    def _software(self, cards: list[Result], native_libraries: set[str], compiled: str | Result) -> None:
        limit = self.options.time_limit * _PROGRAM_PATIENCE

        def check(name: str, command: list[str], card: Result) -> None:
            card["tests"][name] = native.classify(lambda more: children.run(command, {**_only(card), **more}, limit))

        def libraries(card: Result) -> None:
            for name, request, rate in (("cublas", "first_product", "fp32"), ("cudnn", "convolution", "convolution")):
                if rate not in card["tests"] or "hung" in card["tests"][rate].get("failed", ""):
                    continue
                if card["uuid"] in native_libraries and "failed" not in card["tests"][rate]:
                    card["tests"][name] = {"code": "native"}
                else:
                    run = partial(lambda what, more: self._once({**_only(card), **more}, what), request)
                    card["tests"][name] = native.classify(run)

        _say("checking nvcc and the libraries' code")
        _each(libraries, cards)
        if isinstance(compiled, str):
            _each(partial(check, "nvcc", [compiled]), cards)
        else:
            for card in cards:
                card["tests"]["nvcc"] = compiled
        # One at a time: these are timed on the CPU as well.
        for card in cards:
            for name, python in self.options.framework:
                _say(f"training with {name} on {card['address']}")
                check(name, [python, str(_HERE / "train.py"), name], card)
            for program in self.options.program:
                check(f"program:{program}", [program], card)


def _only(*cards: Result) -> dict[str, str]:
    return {"CUDA_VISIBLE_DEVICES": ",".join(card["uuid"] for card in cards)}


def _each(action: Callable[[T], None], items: list[T]) -> None:
    with ThreadPoolExecutor(max(1, len(items))) as pool:
        list(pool.map(action, items))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _cuda_major(cuda_home: str) -> int:
    """cuBLAS's soname, from the toolkit that programs here are built with."""
    names = " ".join(path.name for path in Path(cuda_home, "lib64").glob("libcublas.so.*"))
    return max(map(int, re.findall(r"libcublas\.so\.(\d+)", names)), default=12)

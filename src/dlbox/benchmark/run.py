"""The order of the measurements. Cards work in parallel wherever they do not disturb each other."""

from __future__ import annotations

import os
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dlbox.benchmark import FORMAT, Result, collective
from dlbox.benchmark.children import Worker
from dlbox.benchmark.launching import Launcher, in_parallel, only, say
from dlbox.benchmark.software import Software

_LOAD_SECONDS = 0.2


class Benchmark:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self._launcher = Launcher(options)

    def measure(self) -> Result:
        start = time.monotonic()
        result: Result = {"format": FORMAT, "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
        result.update(stack=self.options.stack, run=self.options.run)
        result["environment"] = {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
        survey = self._launcher.ask_once({}, "survey")
        cards = survey.pop("gpus", [])
        result.update(survey, gpus=cards)
        idle = [card for card in cards if not card["busy"]]
        if idle:
            with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
                software = Software(self.options, idle, folder, pool)
                self._rates(idle, software)
                working = _working(idle)
                result.update(self._between_cards(working))
                if working:
                    software.finish(working)
        return {**result, "seconds": time.monotonic() - start}

    def _between_cards(self, cards: list[Result]) -> Result:
        if len(cards) < 2:
            return {"peers": []}
        result: Result = {"peers": self._peers(cards)}
        if nccl := next(filter(None, (collective.library_of(python) for _, python in self.options.framework)), None):
            say("reducing over all cards with NCCL")
            result["all_reduce"] = self._launcher.ask_once(only(*cards), "all_reduce", nccl, len(cards))
        return result

    def _rates(self, cards: list[Result], software: Software) -> None:
        workers = {card["uuid"]: self._launcher.worker(only(card)) for card in cards}

        def alone(card: Result) -> None:
            worker = workers[card["uuid"]]
            tests = card["tests"] = {"device": worker.ask("device")}
            if "failed" in tests["device"]:
                return
            tests["counters_before"] = worker.ask("counters")
            # The software's tests begin only now that the worker has the card, since a card in exclusive mode admits
            # one process. They can run beside the rates: loading the libraries is work for the CPU, and their few small
            # kernels do not move the best of several medians.
            with ThreadPoolExecutor(1) as pool:
                settled = pool.submit(software.try_natively, card)
                tests["memory"] = worker.ask("memory")
                # Slowest last: its long run would leave the card hot and throttled for the others.
                for precision in reversed(tests["device"].pop("precisions")):
                    tests[precision] = worker.ask("product", precision)
            tests.update(settled.result())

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
            say("measuring the rates")
            in_parallel(alone, cards)
            working = _working(cards)
            # One at a time: cards share the host's memory, and often a switch.
            for card in working:
                answer = workers[card["uuid"]].ask("pinned")
                card["tests"].update({"to_device": answer} if "failed" in answer else answer)
            for precision in ("fp32", "fp16"):
                in_parallel(partial(together, f"load_{precision}", precision, _LOAD_SECONDS), working)
            # After the rates: the driver goes on clearing memory that is freed, and would slow the next test.
            in_parallel(check_memory, working)
            if self.options.soak:
                say(f"holding the load for {self.options.soak:g} minutes")
                in_parallel(partial(together, "soak", None, self.options.soak * 60), working)
            for card in working:
                card["tests"]["counters"] = workers[card["uuid"]].ask("counters")
        finally:
            in_parallel(Worker.close, list(workers.values()))

    def _peers(self, cards: list[Result]) -> list[Result]:
        answer = self._launcher.ask_once(only(*cards), "peers", len(cards))
        pairs = answer.get("peers", [{**answer, "source": 0, "target": 1}])
        return [{**pair, **{end: cards[pair[end]]["address"] for end in ("source", "target")}} for pair in pairs]


def _working(cards: list[Result]) -> list[Result]:
    return [card for card in cards if "failed" not in card["tests"]["device"]]

"""Check that cuBLAS, cuDNN, nvcc, the frameworks and the user's programs run on each card, and with which code."""

from __future__ import annotations

from argparse import Namespace
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from dlbox.benchmark import Result, native
from dlbox.benchmark.launching import Launcher, in_parallel, only, say

_HERE = Path(__file__).parent
# A second try that passed would hide these failures.
_NEVER_TRIED_AGAIN = ("wrong result", "it hung")


class Software:
    """
    The tests of which code each library and program runs. Most hosts have native code for everything, which one run
    with PTX forbidden proves. `try_natively` makes that run beside the rates. Whatever it leaves open, `finish` tries
    again when the card is otherwise idle.
    """

    def __init__(self, options: Namespace, cards: list[Result], folder: str, pool: Executor) -> None:
        self._options, self._launcher = options, Launcher(options)
        self._program = f"{folder}/check"
        self._compiled = pool.submit(self._compile, cards)
        self._libraries = {"cublas": "first_product"}
        if not options.no_cudnn:
            self._libraries["cudnn"] = "convolution"

    def _compile(self, cards: list[Result]) -> Result:
        targets = {card["capability"].replace(".", "") for card in cards if card["capability"]}
        flags = [f"-gencode=arch=compute_{target},code=sm_{target}" for target in sorted(targets)]
        nvcc = f"{self._options.cuda_home}/bin/nvcc"
        return self._launcher.run([nvcc, *flags, str(_HERE / "check.cu"), "-o", self._program], {})

    def try_natively(self, card: Result) -> Result:
        """Run the libraries and nvcc's program with PTX forbidden, and give the tests that this settles, by name."""
        environment = {**only(card), **native.NATIVE_ONLY}
        worker = self._launcher.worker(environment)
        try:
            tried = {name: worker.ask(request) for name, request in self._libraries.items()}
            if "failed" not in self._compiled.result():
                tried["nvcc"] = self._launcher.run([self._program], environment)
        finally:
            worker.close()
        settled = {}
        for name, answer in tried.items():
            if "failed" not in answer:
                settled[name] = {**answer, "code": "native"}
            elif any(words in answer["failed"] for words in _NEVER_TRIED_AGAIN):
                settled[name] = answer
        return settled

    def finish(self, cards: list[Result]) -> None:
        say("checking nvcc and the libraries' code")
        in_parallel(self._finish_libraries, cards)
        in_parallel(self._finish_nvcc, cards)
        # One at a time: these are timed on the CPU as well.
        for card in cards:
            for name, python in self._options.framework:
                say(f"training with {name} on {card['address']}")
                card["tests"][name] = self._classify(card, [python, str(_HERE / "train.py"), name])
            for program in self._options.program:
                card["tests"][f"program:{program}"] = self._classify(card, [program])

    def _finish_libraries(self, card: Result) -> None:
        tests = card["tests"]
        has_hung = any("it hung" in test.get("failed", "") for test in tests.values())
        for name, request in self._libraries.items():
            if name not in tests and not has_hung:
                tests[name] = native.classify(partial(self._ask, card, request))
        if "cudnn" in tests:
            # One run answers two questions: whether the convolution is right, and which code it ran.
            tests["convolution"] = {key: value for key, value in tests["cudnn"].items() if key not in ("code", "delay")}

    def _ask(self, card: Result, request: str, environment: dict[str, str]) -> Result:
        return self._launcher.ask_once({**only(card), **environment}, request)

    def _finish_nvcc(self, card: Result) -> None:
        compiled = self._compiled.result()
        if "nvcc" not in card["tests"]:
            card["tests"]["nvcc"] = compiled if "failed" in compiled else self._classify(card, [self._program])

    def _classify(self, card: Result, command: list[str]) -> Result:
        return native.classify(lambda environment: self._launcher.run(command, {**only(card), **environment}))

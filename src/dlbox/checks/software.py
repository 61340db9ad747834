"""Did the libraries, the compiler and the frameworks work on a card?"""

import re
from collections.abc import Iterator

from dlbox import catalog, paths
from dlbox.checks import Finding
from dlbox.records.results import RATES, Card, Measurement, Result

_TITLES = {
    **{name: f"the {title} test" for name, (title, _) in RATES.items()},
    "device": "CUDA's start",
    "memory_check": "the check of its memory",
    "convolution": "cuDNN's convolution",
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "nvcc": "a program built by nvcc",
    **catalog.FRAMEWORKS,
}
_REBUILD = {
    "tensorflow": 'Set dlbox_tensorflow_from = "source" to build it for this card.',
    "torch": "Choose a newer dlbox_torch.",
    "jax": "Choose a newer dlbox_jax.",
    "cublas": "Choose a dlbox_cuda that knows this card.",
    "nvcc": "Choose a dlbox_cuda that knows this card.",
    "cudnn": "Choose a dlbox_cudnn that knows this card.",
}
_STUB = re.compile(r"STUB_LIBRARY|StubLibrary|/stubs/|Error 34\b")


def title(name: str) -> str:
    """What a message calls one of the benchmark's tests."""
    if name.startswith("program:"):
        return name.removeprefix("program:")
    return _TITLES.get(name) or f"the {name.replace('_', ' ')} test"


def judge(result: Result, card: Card) -> Iterator[Finding]:
    causes: dict[str, list[str]] = {}
    for name, test in card.tests.items():
        if test.code in ("none", "ptx"):
            yield _no_native_code(card, name, test)
        elif test.failed and "not tried" not in test.failed:
            causes.setdefault(test.failed, []).append(title(name))
        elif test.device:
            yield from _training(card, name, test)
    for cause, names in causes.items():
        yield failure(result, f"On the {card}, {' and '.join(names)}", cause)
    # Whatever a result holds, a card passes only on evidence.
    if not any(test.failed for test in card.tests.values()) and not all(
        card[name].rate for name in ("fp32", "memory", "to_device", "to_host")
    ):
        yield failure(result, f"On the {card}, the benchmark", "some rates are missing")
    cudnn = card["convolution"]
    if cudnn.header and cudnn.loaded and cudnn.header != cudnn.loaded:
        yield Finding(
            "cudnn-mismatch",
            "error",
            f"{paths.CUDA} has headers of cuDNN {cudnn.header}, but programs load {cudnn.loaded} ({cudnn.library}).",
            "Run `dlbox deploy` to link one cuDNN. If it stays, take that copy off LD_LIBRARY_PATH or remove it.",
        )


def failure(result: Result, what: str, cause: str) -> Finding:
    message = f"{what} failed: {cause.rstrip('.')}."
    if _STUB.search(cause):
        path = result.environment.get("LD_LIBRARY_PATH") or ""
        where = f"LD_LIBRARY_PATH, which is {path} at login" if "stubs" in path else "the loader's path"
        return Finding("stub-library", "error", message, f"Stubs are for linking only. Take them off {where}.")
    if "wrong result" in cause:
        fix = "Undo any overclock and run again. If it repeats, the card is faulty: trust nothing that it computes."
        return Finding("wrong-result", "error", message, fix)
    fix = "Mend any other finding first. Then look for Xid lines in dmesg, and run `dlbox bench`."
    return Finding("measurement-failed", "error", message, fix)


def _no_native_code(card: Card, name: str, test: Measurement) -> Finding:
    target = (card["device"].capability or "").replace(".", "")
    fix = _REBUILD.get(name, f"Rebuild it with -gencode arch=compute_{target},code=sm_{target}.")
    if test.code == "none":
        return Finding("no-gpu-code", "error", f"The {card} can run no code in {title(name)}: {test.failed}.", fix)
    message = (
        f"The {card} has no native code in {title(name)}, so the driver compiles its PTX: "
        f"{test.delay or 0:.1f} s with a cold cache, and more for each further kernel."
    )
    return Finding("ptx-only", "warning", message, fix)


def _training(card: Card, name: str, test: Measurement) -> Iterator[Finding]:
    if test.device == "cpu":
        yield Finding(
            "cpu-fallback",
            "error",
            f"{title(name)} did not see the {card}, and trained on the CPU.",
            f"Import it with {name}-python and read its warnings: a CUDA library is missing, or the card is hidden.",
        )
    if test.last_loss is None or test.first_loss is None or test.last_loss > 0.8 * test.first_loss:
        yield Finding(
            "no-learning",
            "error",
            f"With {title(name)} on the {card}, the loss went from {test.first_loss} to {test.last_loss}.",
            "It should fall by far more. Try another version of the framework; if all do this, suspect the card.",
        )

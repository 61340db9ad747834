"""Find out by experiment whether a program has native code for a card, only PTX, or neither."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Callable

from dlbox.benchmark import Result

_NO_CODE = re.compile(
    r"no kernel image|NoKernelImage|NO_BINARY_FOR_GPU|INVALID_PTX|UNSUPPORTED_PTX|unsupported toolchain"
    r"|ARCH_MISMATCH|invalid device function|PTX JIT compilation failed",
    re.IGNORECASE,
)

# With these settings, only a program that has native code for the card can run.
NATIVE_ONLY = {"CUDA_CACHE_DISABLE": "1", "CUDA_DISABLE_PTX_JIT": "1"}


class _Cache:
    """A folder for the driver to keep what it compiles from PTX in. Nobody's own cache is used or cleared."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.environment = {"CUDA_CACHE_PATH": folder, "CUDA_CACHE_DISABLE": "0", "CUDA_CACHE_MAXSIZE": str(2**32 - 1)}

    def files(self) -> set[Path]:
        return {path for path in self._folder.rglob("*") if path.is_file() and path.name != "index"}


def classify(run: Callable[[dict[str, str]], Result]) -> Result:
    """The result of `run` with a cold cache, plus `code` and, for PTX, the `delay` that the cold cache costs."""
    with tempfile.TemporaryDirectory() as folder:
        cache = _Cache(folder)
        cold = run(cache.environment)
        if "failed" in cold:
            return {**cold, "code": "none"} if _NO_CODE.search(cold["failed"]) else cold
        if cold.get("device") == "cpu":
            return cold
        # NVRTC shares that cache, so a full one alone does not prove that PTX is needed.
        if not cache.files() or "failed" not in run(NATIVE_ONLY):
            return {**cold, "code": "native"}
        warm = run(cache.environment)
    if "failed" in warm:
        return warm
    # A framework times its own first step, which leaves out the noise of importing it.
    timer = "first_step" if "first_step" in cold else "seconds"
    return {**cold, "code": "ptx", "delay": max(0.0, cold[timer] - warm[timer])}

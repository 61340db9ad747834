"""Try the nvcc with which an environment's PyTorch would build an extension."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from dlbox.venv_tool import toolchain
from dlbox.venv_tool.faults import Environment, Fault
from dlbox.venv_tool.host import host_setting


def _complaint(home: Path, compiler: str | None) -> str | None:
    """What that toolkit says when it cannot compile an empty kernel."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.cu").write_text("__global__ void empty() {}\n")
        command = [f"{home}/bin/nvcc", *(["-ccbin", compiler] if compiler else []), "-c", "empty.cu", "-o", "empty.o"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    lines = done.stderr.strip().splitlines() or ["it fails"]
    return next((line for line in lines if "error" in line), lines[-1]).strip()[:300] if done.returncode else None


def judge(environment: Environment, cuda: int) -> Fault | str:
    """A fault, or what was tried. PyTorch takes CUDA_HOME, or else the nvcc on PATH, or else the default toolkit."""
    variables, on_path = environment.said["variables"], shutil.which("nvcc")
    named = variables.get("CUDA_HOME") or variables.get("CUDA_PATH")
    home = Path(named or (Path(on_path).parent.parent if on_path else host_setting("default_toolkit")))
    version = toolchain.version_of(home / "bin/nvcc")
    if not version:
        cause = f"CUDA_HOME names {home}, which has no nvcc" if named else "there is no nvcc"
    elif int(version.partition(".")[0]) != cuda:
        cause = f"it is built for CUDA {cuda}, and the nvcc in {home} is {version}"
    elif complaint := _complaint(home, variables.get("CC")):
        cause = f"the nvcc in {home} does not work ({complaint})"
    else:
        return f"nvcc {version} matches PyTorch, and compiles"
    words = f"PyTorch cannot build extensions: {cause}."
    is_users_choice = bool(named) and str(home) != host_setting("default_toolkit")
    found = toolchain.choose(toolchain.cuda_of_torch(environment.folder) or f"{cuda}.0", may_fetch=True)
    recorded = toolchain.recorded(environment.folder)
    # dlbox-venv fetches a compiler only when something is to be compiled, and a host need not have one at all.
    is_remark = not is_users_choice and (recorded is not None or not version)
    if is_users_choice and named == os.environ.get("CUDA_HOME") and (recorded or {}).get("CUDA_HOME"):
        return Fault(words, "unset CUDA_HOME")
    if found and found.home and not _complaint(found.home, found.compiler):
        compiler = f" CC={found.compiler.replace('g++', 'gcc')} CXX={found.compiler}" if found.compiler else ""
        mend = f"export CUDA_HOME={shlex.quote(str(found.home))}{compiler}"
        return Fault(words, mend, is_mend_tried=True, is_remark=is_remark)
    if not found:
        return Fault(f"{words} {toolchain.lacking(f'{cuda}.0')}", is_remark=is_remark)
    unset = "unset CUDA_HOME; " if is_users_choice else ""
    return Fault(words, f"{unset}dlbox-venv nvcc {shlex.quote(str(environment.folder))}", is_remark=is_remark)

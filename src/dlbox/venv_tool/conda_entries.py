"""What becomes of each package that a file lists for conda."""

from __future__ import annotations

import re
from pathlib import Path

from dlbox.venv_tool.host import Refusal
from dlbox.venv_tool.wanted import Wanted

# The frameworks come from their makers' wheels, since those are known to suit the cards.
_FRAMEWORKS = ("torch", "torchvision", "torchaudio", "torchtext", "tensorflow", "jax", "jaxlib", "cuda-python")
_OTHER_NAMES = {"pytorch": "torch", "pytorch-gpu": "torch", "tensorflow-gpu": "tensorflow", "torchtriton": "triton"}
# These would bring conda's own build of a framework.
_NEED_A_FRAMEWORK = re.compile("(pytorch-)?lightning|timm|torchmetrics|xformers|accelerate|kornia|keras|flax|optax")
_CUDA_MARKS = ("cudatoolkit", "pytorch-cuda", "cuda-version", "cuda-toolkit", "cuda")
# Not installed: CUDA's parts, which the wheels bring, what only other channels have, and what comes with the rest.
_LEFT_OUT = re.compile(
    r"cuda-.*|cudatoolkit-dev|cudnn|nccl|lib(cu(blas|dnn|fft|file|rand|solver|sparse)|npp|nv(jpeg|jitlink|fatbin)).*"
    r"|_.*|pytorch-mutex|cpuonly|tensorflow-(base|estimator)|blas|mkl[-_].*|intel-openmp|numpy-base|ld_impl.*"
    r"|lib(gcc|gomp|stdcxx|gfortran).*|python_abi|pip"
)
_ENTRY = re.compile(r"(?:\S+::)?([\w.-]+) *(==?|[<>!~]=?)? *((?:[^= ]|(?<=[<>!~])=)*)(?:[= ](\S+))?")


def add(wanted: Wanted, text: str, path: Path) -> None:
    """Take one conda entry as a limit on Python, a hint at the CUDA, a wheel or a conda package, or else drop it."""
    found = _ENTRY.fullmatch(re.sub(r" *, *([<>!=~]*) *", r",\1", text.strip()))
    if not found:
        raise Refusal(f"{path} has {text!r}, which is not a conda package.")
    name, operator, version, build = found[1].lower(), found[2] or "=", found[3].rstrip(".*"), found[4]
    # A wildcard changes the meaning only after == and !=.
    if version and re.search(r"[=!]=[^,]*\*$", operator + found[3]):
        version += ".*"
    if operator == "=":
        is_series = re.fullmatch(r"[\d.]+", version) and build != "pypi_0"
        specifier = f"=={version}.*" if is_series else f"=={version}"
    else:
        specifier = f"{operator}{version}"
    specifier = specifier if version else ""
    if name == "python":
        wanted.limit_python(specifier, str(path))
    elif name in _CUDA_MARKS:
        wanted.favourite_build = f"cu{''.join(version.rstrip('.*').split('.')[:2])}"
    elif name in (*_FRAMEWORKS, *_OTHER_NAMES) or _NEED_A_FRAMEWORK.fullmatch(name) or build == "pypi_0":
        wanted.add(_OTHER_NAMES.get(name, name) + specifier, path.parent, str(path))
    elif not _LEFT_OUT.fullmatch(name):
        # The build string is dropped, since it means something only in the channel that it came from.
        wanted.conda.append(f"{name}{operator}{version}" if version else name)

"""The cause and the mend for a package whose native code does not load."""

from __future__ import annotations

import re
import shlex

from dlbox.text import without_passwords
from dlbox.venv_tool.distributions import Distribution
from dlbox.venv_tool.faults import Environment, Fault
from dlbox.venv_tool.library_path import listed_folders

TORCH_SYMBOL = re.compile(r"undefined symbol: _Z\w*?(3c10|2at|5torch|6caffe2)")
_NUMPY_1 = re.compile(r"NumPy 1\.x|numpy\.dtype size changed|_ARRAY_API|numpy\.core\.multiarray failed")
_CUDNN_WHEELS = {"8": "nvidia-cudnn-cu12==8.9.7.29", "9": "nvidia-cudnn-cu12==9.10.2.21"}


def explain(environment: Environment, package: Distribution, trouble: str) -> Fault:
    """Name the cause and the mend for a package, given the `trouble` that loading it gave."""
    if TORCH_SYMBOL.search(trouble) or re.search("libtorch|libc10|operator torch|different CUDA", trouble):
        return _for_another_torch(environment, package, trouble)
    if _NUMPY_1.search(trouble):
        words = f"{package} was built for NumPy 1, and NumPy 2 is installed."
        return Fault(words, environment.pip("install", "numpy<2"))
    if needed := re.search(r"lib(cudnn|cublas)\w*\.so\.(\d+)", trouble):
        return Fault(f"{package} cannot use the cards: {trouble}.", _side_by_side(environment, *needed.groups()))
    if absent := re.search(r"No module named '(\w+)'", trouble):
        lacks_requirement = any(name not in environment.packages for name in package.requires)
        mend = environment.add(f"{package.name}=={package.version}" if lacks_requirement else absent[1])
        return Fault(f"{package} does not import, since {absent[1]} is not installed.", mend)
    if library := re.search(r"(lib[\w.+-]+): cannot open shared object", trouble):
        words, mend = f"{package} needs {library[1]}, which neither this environment nor the host has.", ""
        if package.name.startswith("opencv") and "headless" not in package.name:
            headless = environment.pip("install", f"{package.name}-headless=={package.version}")
            mend = f"{environment.pip('uninstall', package.name)} && {headless}"
        return Fault(words, mend)
    return Fault(f"{package} does not import ({trouble}).", environment.reinstall(package))


def _for_another_torch(environment: Environment, package: Distribution, trouble: str) -> Fault:
    torch = environment.packages.get("torch")
    if not torch:
        return Fault(f"{package} needs PyTorch, which is not installed.", environment.add("torch"))
    other = "another C++ ABI or another release" if "undefined symbol" in trouble else "another build"
    words = f"{package} was built for {other} of PyTorch than this {torch.version} ({trouble})."
    if package.name in ("torchvision", "torchaudio"):
        return Fault(words, f"{environment.pip('uninstall', package.name)} && {environment.add(package.name)}")
    release = f"{package.name}=={package.version.partition('+')[0]}"
    has_source = package.origin.keys() & {"dir_info", "vcs_info"}
    source = [*(["-e"] if package.is_editable else []), without_passwords(package.source)] if has_source else [release]
    options = ("--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation", "--no-binary", package.name)
    # flash-attn's own build would download the same wheel again.
    forced = "FLASH_ATTENTION_FORCE_BUILD=TRUE " if package.name == "flash-attn" else ""
    compilers = f"dlbox-venv nvcc {shlex.quote(str(environment.folder))}"
    return Fault(words, f"{compilers} && {forced}{environment.pip('install', *options, *source)}")


def _side_by_side(environment: Environment, family: str, major: str) -> str:
    """The command that installs a library into a folder of its own, where it overwrites none that a framework needs."""
    wheel = _CUDNN_WHEELS.get(major) if family == "cudnn" else f"nvidia-cublas-cu{major}"
    if not wheel:
        return ""
    place = environment.folder / f"{family}-{major}"
    path = shlex.quote(":".join([f"{place}/nvidia/{family}/lib", *listed_folders()]))
    return f"{environment.pip('install', '--no-deps', '--target', str(place), wheel)} && export LD_LIBRARY_PATH={path}"

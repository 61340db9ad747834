"""Load every package that has native code, and the CUDA libraries that it would open only at their first use."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any, Iterator, Mapping

from dlbox.venv_tool import asking, elf, native_mends
from dlbox.venv_tool.distributions import Distribution
from dlbox.venv_tool.faults import Environment, Fault
from dlbox.venv_tool.library_path import listed_folders

# The frameworks, which are tried by computing.
_TRIED_OTHERWISE = re.compile(r"torch|tensorflow(-cpu|-gpu)?|jax(lib|-cuda.*)?")
# These name every CUDA library there is, and need none until it is used, so they are only imported.
_BINDINGS = re.compile(r"nvidia-.*|cupy.*|cuda-.*|nvmath.*|triton.*|tensorrt.*|numba.*|bitsandbytes|xgboost|.*tvm.*")
_FIRST_USE = re.compile(rb"lib(cudnn|cublas)(?:_[a-z_]+|Lt|-[0-9a-f]{8})?\.so\.(\d+)")
_EXTENSION = re.compile(r"(\.(cpython-[\w-]+|abi3))?\.so$")
# Each mypyc package has one more module, with a random name, that only it can import.
_NOT_FOR_USE = re.compile(r"__mypyc$|(^|\.)tests?(\.|$)")


def _module_of(site: Path, file: Path) -> str | None:
    """The package that a native file lies in, below any namespace, or the module that it is itself."""
    folder = site
    names: list[str] = []
    for part in file.relative_to(site).parts[:-1]:
        folder, names = folder / part, [*names, part]
        if (folder / "__init__.py").exists():
            return ".".join(names) if all(map(str.isidentifier, names)) else None
    return _extension_of(site, file, elf.strings(file)[0])


def _extension_of(site: Path, file: Path, linked: bytes) -> str | None:
    """The name by which a native file is imported, if it is a module."""
    *folders, name = file.relative_to(site).parts
    names = [*folders, _EXTENSION.sub("", name)]
    is_module = f"PyInit_{names[-1]}".encode() in linked and all(map(str.isidentifier, names))
    return ".".join(names) if is_module else None


def _task(package: Distribution) -> dict[str, list[str]]:
    """What loading.py is to try for a package: modules to import, and libraries to open by path and by soname."""
    site, libraries, sonames = package.record.parent, [], set()
    modules: list[str] = []
    extensions: list[str] = []
    for path in (file.path for file in package.native_files if ".." not in file.path.parts and file.path.exists()):
        modules += filter(None, [_module_of(site, path)])
        if _BINDINGS.fullmatch(package.name):
            continue
        linked, constants = elf.strings(path)
        extensions += filter(None, [_extension_of(site, path, linked)])
        if b"libc10.so" in linked or b"libtorch_cpu.so" in linked:
            libraries.append(str(path))
        for family, major in _FIRST_USE.findall(linked + constants + path.name.encode()):
            sonames.add(f"lib{family.decode()}.so.{major.decode()}")
    modules, extensions = (
        [one for one in dict.fromkeys(names) if not _NOT_FOR_USE.search(one)] for names in (modules, extensions)
    )
    return {"modules": modules, "extensions": extensions, "libraries": libraries, "sonames": sorted(sonames)}


class NativeCheck:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        native = (one for one in environment.packages.values() if not _TRIED_OTHERWISE.fullmatch(one.name))
        tasks = ((one.name, _task(one)) for one in native if one.native_files)
        self.tasks = {name: task for name, task in tasks if task["modules"] or task["libraries"]}

    def _load(self, names: list[str], variables: Mapping[str, str], *, after_torch: bool = True) -> dict[str, Any]:
        """Run loading.py on those packages. PyTorch is imported first, since its extensions count on that."""
        first = ["torch"] if after_torch and "torch" in self._environment.said["frameworks"] else []
        given = [{name: self.tasks[name] for name in names}, first]
        return asking.run(
            self._environment.python, "loading.py", variables={"OMP_NUM_THREADS": "1", **variables}, given=given
        )

    def _passes(self, name: str, variables: Mapping[str, str], *, after_torch: bool = True) -> bool:
        return not _trouble(self._load([name], variables, after_torch=after_torch).get(name), self.tasks[name])

    def judge(self) -> Iterator[Fault]:
        answers = self._load(list(self.tasks), {}) if self.tasks else {}
        for name, task in self.tasks.items():
            package, answer = self._environment.packages[name], answers.get(name)
            if answer and answer.get("is_slow"):
                yield Fault(f"{package} could not be tried, since it takes minutes to import.", is_remark=True)
            elif (trouble := _trouble(answer, task)) and (
                task["libraries"] or not self._passes(name, {}, after_torch=False)
            ):
                yield self._explained(package, trouble)

    def _explained(self, package: Distribution, trouble: str) -> Fault:
        environment = self._environment
        for variable, value, cause in self._harmless_mends(trouble):
            if self._passes(package.name, {variable: value}):
                mend = f"export {variable}={shlex.quote(value)}" if value else f"unset {variable}"
                return Fault(f"{package} {cause} ({trouble}).", mend, is_mend_tried=True)
        return native_mends.explain(environment, package, trouble)

    def _harmless_mends(self, trouble: str) -> Iterator[tuple[str, str, str]]:
        """Variables that may cure it, each with its value and with what that would show."""
        sites, folders = self._environment.said["path"], listed_folders()
        if "executable stack" in trouble:
            yield "GLIBC_TUNABLES", "glibc.rtld.execstack=2", "wants an executable stack, which this glibc refuses"
        needed = re.findall(r"lib[\w+-]+\.so[.\d]*\d", trouble)
        own = {
            str(file.parent) for site in sites for name in needed for file in Path(site).glob(f"nvidia/*/lib/{name}")
        }
        if own:
            yield (
                "LD_LIBRARY_PATH",
                ":".join([*sorted(own), *folders]),
                "does not look where this environment has its CUDA libraries",
            )
        for folder in folders:
            yield (
                "LD_LIBRARY_PATH",
                ":".join(one for one in folders if one != folder),
                f"gets a wrong library from {folder}, on LD_LIBRARY_PATH",
            )


def _trouble(answer: Mapping[str, Any] | None, task: Mapping[str, list[str]]) -> str | None:
    """What went wrong in loading.py's answer for one package, or None if nothing did."""
    if answer is None:
        return "PyTorch ends the process before it can be tried"
    if answer.get("error"):
        return str(answer["error"])
    # A library may lack an optional dependency, such as FFmpeg, without being at fault.
    if errors := [
        one
        for one in answer.get("library_errors", ())
        if native_mends.TORCH_SYMBOL.search(one) or re.search("libtorch|libc10|libcudart", one)
    ]:
        return str(errors[0])
    for family in ("libcudnn.", "libcublas."):
        versions = [one for one in task["sonames"] if one.startswith(family)]
        if versions and all(one in answer.get("missing", ()) for one in versions):
            return f"it opens {versions[-1]} at its first use, and the loader has no such library"
    return None

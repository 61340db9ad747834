"""Every cuDNN on a host, in whichever layout it came."""

import re
from collections.abc import Iterator, Mapping

from dlbox import paths, versions
from dlbox.facts import cuda, loader, packages
from dlbox.facts.base import ProbeFact
from dlbox.records.libraries import CudnnInstall, CudnnState
from dlbox.records.packages import Package
from dlbox.remote.probe import Probe, Readings

_SYSTEM_HEADERS = ("/usr/include/x86_64-linux-gnu", "/usr/include/aarch64-linux-gnu", "/usr/include")
_SYSTEM_LIBRARIES = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64")

FILES = Probe("cudnn", "its cuDNN")


class Cudnn(ProbeFact[CudnnState]):
    """
    The `installs`, each with its `version`, `cuda`, `source` and `home`, the version of the `header` in
    `/usr/local/cuda`, and the file that is `resolved` by the loader.

    .. code:: python

        state = host.get_fact(Cudnn)
        print(state.header, state.resolved)
    """

    probes = (FILES, cuda.FOLDERS, packages.INSTALLED, loader.CACHE)

    def parse(self, readings: Readings) -> CudnnState:
        names, links, present = cuda.toolkit_names(readings), {}, set()
        default = names.get(paths.CUDA)
        macros: dict[str, dict[str, str]] = {}
        for line in readings.text(FILES).split("\n"):
            kind, path, file_type, target = [*line.split("\t"), "", "", ""][:4]
            if kind == "file":
                links[path := _under_own_name(path, names)] = target
                if file_type == "f":
                    present.add(path)
            elif define := re.fullmatch(r"(.*):#\s*define\s+CUDNN_(\w+)\s+(\d{1,6})\b.*", line, re.ASCII):
                macros.setdefault(_under_own_name(define[1], names), {})[define[2]] = define[3]
        headers = {
            path: "{MAJOR}.{MINOR}.{PATCHLEVEL}".format(**found)
            for path, found in macros.items()
            if found.keys() >= {"MAJOR", "MINOR", "PATCHLEVEL"}
        }
        placed: dict[str, dict[str, str]] = {}
        for path, target in links.items():
            root, folder, name = ["", "", *path.rsplit("/", 2)][-3:]
            if root == default or root.startswith(paths.CUDA):
                placed.setdefault(root, {})[f"{folder}/{name}"] = target

        installs = [*_system(headers, present, packages.packages(readings)), *_unpacked(headers, present)]
        for root in placed:
            installs += _hand_placed(root, headers, present, links, installs)
        header = _version_in(f"{default}/include", headers)
        sonames = [entry.soname for entry in loader.libraries(readings) if entry.soname.startswith("libcudnn.so")]
        soname = f"libcudnn.so.{versions.major(header)}" if header else next(iter(sonames), "")
        dangling = tuple(sorted(links.keys() - present))
        return CudnnState(tuple(installs), placed, header, loader.resolve(readings, soname), dangling)


def _under_own_name(path: str, names: Mapping[str, str]) -> str:
    """A path in a toolkit's include or lib64, with the name that the toolkit goes by in place of an alias."""
    root = path.rsplit("/", 2)[0]
    return names.get(root, root) + path.removeprefix(root)


def _version_in(folder: str, headers: Mapping[str, str]) -> str | None:
    """The version that a folder's headers give. It is in cudnn_version.h from cuDNN 8, and in cudnn.h before."""
    return headers.get(f"{folder}/cudnn_version.h") or headers.get(f"{folder}/cudnn.h")


def _layout(include: str, lib: str, version: str, present: set[str]) -> dict[str, str]:
    """
    Where each file belongs in a toolkit, or nothing if the install is incomplete. Targets are the
    sonames and the _vN headers, which keep their names when a package is updated.
    """
    major = versions.major(version)
    files = {}
    for path in sorted(present):
        folder, _, name = path.rpartition("/")
        if folder == include and (header := re.fullmatch(rf"(cudnn[a-z_]*?)(_v{major})?\.h", name)):
            # Where several major versions share a folder, the plain name may belong to another.
            if header[2] or not any(other.startswith(f"{path[:-2]}_v") and other[-3].isdigit() for other in present):
                files[f"include/{header[1]}.h"] = path
        elif folder == lib and (library := re.fullmatch(rf"(libcudnn\w*\.so)\.{major}", name)):
            # The wheel has no unversioned name, which the linker needs.
            files[f"lib64/{name}"] = files[f"lib64/{library[1]}"] = path
    return files if {"include/cudnn.h", "lib64/libcudnn.so"} <= files.keys() else {}


def _system(headers: Mapping[str, str], present: set[str], installed: Mapping[str, Package]) -> Iterator[CudnnInstall]:
    """The installs under /usr, one for each major version, whether from a deb or copied there by hand."""
    seen = set()
    for include in _SYSTEM_HEADERS:
        for version in sorted({found for path, found in headers.items() if path.rpartition("/")[0] == include}):
            major = versions.major(version)
            files = next(filter(None, (_layout(include, lib, version, present) for lib in _SYSTEM_LIBRARIES)), None)
            if not files or major in seen:
                continue
            seen.add(major)
            deb = next((p for p in installed.values() if re.fullmatch(rf"libcudnn{major}(-cuda-\d+)?", p.name)), None)
            if deb is None:
                yield CudnnInstall(version, None, "manual", "/usr", files)
            elif deb.configured and versions.matches(deb.version, version):
                built_for = re.search(r"cuda-?(\d{1,2})", f"{deb.name} {deb.version}")
                yield CudnnInstall(
                    versions.upstream(deb.version), int(built_for[1]) if built_for else None, "nvidia", "/usr", files
                )


def _unpacked(headers: Mapping[str, str], present: set[str]) -> Iterator[CudnnInstall]:
    """The installs that dlbox has unpacked, each in a folder whose name gives its source, version and CUDA."""
    for home in sorted({path.rsplit("/", 2)[0] for path in headers if path.startswith(f"{paths.CUDNN}/")}):
        named = re.fullmatch(r"(wheel|archive|copy)-(\d[\d.]*)-cuda(\d{1,2})", home.rpartition("/")[2], re.ASCII)
        header = _version_in(f"{home}/include", headers)
        if not named or not header or not (versions.matches(named[2], header) or versions.matches(header, named[2])):
            continue
        if files := _layout(f"{home}/include", f"{home}/lib", named[2], present):
            yield CudnnInstall(named[2], int(named[3]), named[1], home, files)


def _hand_placed(
    root: str,
    headers: Mapping[str, str],
    present: set[str],
    links: Mapping[str, str],
    others: list[CudnnInstall],
) -> list[CudnnInstall]:
    """A cuDNN that someone copied or linked into a toolkit, if its headers and library agree."""
    version = _version_in(f"{root}/include", headers)
    if not version or not (files := _layout(f"{root}/include", f"{root}/lib64", version, present)):
        return []
    library = files["lib64/libcudnn.so"]
    if any(links[library] in other.files.values() for other in others):
        return []
    full_names = re.findall(rf"^{re.escape(library)}[.\d]+$", "\n".join(present), re.MULTILINE)
    if full_names and f"{root}/lib64/libcudnn.so.{version}" not in full_names:
        return []
    return [CudnnInstall(version, None, "manual", root, files)]

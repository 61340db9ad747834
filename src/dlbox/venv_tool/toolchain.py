"""The nvcc and the C++ compiler that match an environment's PyTorch, and the variables that lead a build to them."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from packaging.version import Version

from dlbox.venv_tool import builds, conda, distributions
from dlbox.venv_tool.host import Refusal, host_setting, say

RECORD = "cuda.json"
_BEGIN, _END = "# dlbox-venv: CUDA from here\n", "# dlbox-venv: to here\n"
# Python runs this at its start, so an editor that never activates the environment gets the variables too. A value that
# the user has set stays, unless it is only the host's default toolkit.
_AT_START = (
    "import json, os; os.path.exists({record!r}) and os.environ.get('CUDA_HOME', {default!r}) == {default!r} and "
    "os.environ.update({{name: value for name, value in json.load(open({record!r}))['variables'].items() "
    "if name == 'CUDA_HOME' or name not in os.environ}})\n"
)


@dataclass(frozen=True)
class Toolchain:
    version: str
    # A toolkit of the host's and the g++ that it accepts, or else None for one that is to come from conda-forge.
    home: Path | None = None
    compiler: str | None = None

    def __str__(self) -> str:
        return f"nvcc {self.version} from {self.home or 'conda-forge, with its own g++'}"


def version_of(nvcc: Path) -> str | None:
    try:
        said = subprocess.run([nvcc, "--version"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"release (\d+\.\d+)", said)
    return found[1] if found else None


def _of_the_host() -> Iterator[Toolchain]:
    default = Path(host_setting("default_toolkit"))
    for home in sorted({one.resolve() for one in default.parent.glob(f"{default.name}*")}):
        if version := version_of(home / "bin/nvcc"):
            # dlbox links an older compiler there if the system's is too new for that nvcc.
            own = home / "nvvm/bin/g++"
            yield Toolchain(version, home, os.path.join(own.parent, os.readlink(own)) if own.is_symlink() else None)


def choose(cuda: str, *, may_fetch: bool) -> Toolchain | None:
    """
    The toolchain nearest to a CUDA version: the host's, or else conda-forge's. PyTorch builds extensions only with an
    nvcc of its own major version.
    """
    known, wanted = host_setting("toolkits"), Version(cuda)

    def best(options: Iterator[Toolchain]) -> Toolchain | None:
        fitting = (
            one
            for one in options
            if Version(one.version).major == wanted.major and not known.get(one.version, {}).get("problem")
        )
        return min(
            fitting,
            key=lambda one: (abs(Version(one.version).minor - wanted.minor), Version(one.version) < wanted),
            default=None,
        )

    on_offer = (Toolchain(version) for version, row in known.items() if row["on_conda_forge"] and may_fetch)
    return best(_of_the_host()) or best(on_offer)


def lacking(cuda: str) -> Refusal:
    major = Version(cuda).major
    newest = max((one for one in host_setting("toolkits") if Version(one).major == major), key=Version, default=cuda)
    return Refusal(
        f"Compiling for this PyTorch takes an nvcc of CUDA {major}, which neither this host nor conda-forge has "
        f'for these cards. Ask the admin to add "{newest}" to dlbox_cuda_extra, or take a PyTorch for a later CUDA.'
    )


def cuda_of_torch(environment: Path) -> str | None:
    """The CUDA that the environment's PyTorch was built with, or that of the shared one that it stands on."""
    sites = _visible_sites(environment)
    torch = distributions.in_folders(sites).get("torch")
    for file in (site / "torch/version.py" for site in sites):
        if file.exists():
            found = re.search(r"^cuda\b.*= *['\"](\d+\.\d+)", file.read_text(), re.MULTILINE)
            return found[1] if found else None
    build = builds.torch_build(torch.version) if torch else None
    return build.cuda if build else None


def install(environment: Path, toolchain: Toolchain | None) -> dict[str, str]:
    """Give the environment that toolchain, or note that it has none. It gives the variables for a build."""
    variables = architectures()
    if toolchain and toolchain.home:
        variables["CUDA_HOME"] = str(toolchain.home)
        if toolchain.compiler:
            variables.update(
                CXX=toolchain.compiler, CC=toolchain.compiler.replace("g++", "gcc"), CUDAHOSTCXX=toolchain.compiler
            )
    elif toolchain:
        variables.update(_from_conda_forge(environment, toolchain.version))
    return keep(environment, variables)


def architectures() -> dict[str, str]:
    """The variables that tell PyTorch and CMake which cards to compile for."""
    listed = ";".join(host_setting("capabilities"))
    return {"TORCH_CUDA_ARCH_LIST": listed, "CUDAARCHS": listed.replace(".", "")} if listed else {}


def _from_conda_forge(environment: Path, version: str) -> dict[str, str]:
    prefix = environment / ".cuda"
    say(f"Installing nvcc {version} and its g++ from conda-forge, which takes about 1 GB.")
    conda.install(prefix, [f"cuda-version={version}", "cuda-nvcc", "cuda-cudart-dev", "cuda-cccl", "cuda-cuobjdump"])
    (target,), (compiler,) = prefix.glob("targets/*-linux"), prefix.glob("bin/*-conda-linux-gnu-g++")
    # PyTorch's headers include those of cuBLAS and cuSPARSE, which its own wheels have brought.
    sites = _visible_sites(environment)
    headers = [target / "include", *(one for site in sites for one in sorted(site.glob("nvidia/*/include")))]
    return {
        "CUDA_HOME": str(prefix),
        "CC": str(compiler)[: -len("g++")] + "gcc",
        "CXX": str(compiler),
        "CUDAHOSTCXX": str(compiler),
        "CPATH": ":".join(map(str, [*headers, *_multiarch_headers(environment)])),
        "LIBRARY_PATH": f"{target}/lib:{target}/lib/stubs",
    }


def _visible_sites(environment: Path) -> list[Path]:
    """The environment's own site-packages, and then that of the shared venv that it stands on."""
    own = distributions.site_packages(environment)
    bases = (site / "_dlbox_base.py" for site in own)
    found = (re.search(r"^stand_on\('([^']*)'", base.read_text(), re.MULTILINE) for base in bases if base.exists())
    return [*own, *(Path(one[1]) for one in found if one)]


def _multiarch_headers(environment: Path) -> list[Path]:
    """
    Make a folder of links to the host's own Python headers, and give it if there are any. Debian's Python.h includes a
    file of /usr/include, where conda's compiler does not look.
    """
    folder = environment / ".cuda/python-headers"
    for headers in Path("/usr/include").glob("*-linux-gnu/python3*"):
        link = folder / headers.relative_to("/usr/include")
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(headers)
    return [folder] if folder.exists() else []


def recorded(environment: Path) -> dict[str, str] | None:
    """The variables that an environment has been given, if dlbox-venv has seen to its compilers."""
    record = environment / RECORD
    return dict(json.loads(record.read_text())["variables"]) if _is_ours(record) else None


def _is_ours(record: Path) -> bool:
    return record.is_file() and b'"variables"' in record.read_bytes()


def require_room_for_record(environment: Path) -> None:
    if (record := environment / RECORD).exists() and not _is_ours(record):
        raise Refusal(f"{record} is a file of yours, and the environment needs that name. Move it first.")


def keep(environment: Path, variables: dict[str, str]) -> dict[str, str]:
    """Have the variables set both by activation and by the environment's own Python."""
    require_room_for_record(environment)
    _write(environment / RECORD, json.dumps({"format": 1, "variables": variables}))
    for site in distributions.site_packages(environment):
        # The times are kept, since the doctor imports a shared venv again whenever a file in it is newer than its link.
        times = site.stat().st_atime_ns, site.stat().st_mtime_ns
        _write(
            site / "dlbox-cuda.pth",
            _AT_START.format(record=str(environment / RECORD), default=host_setting("default_toolkit")),
        )
        for path in (site / "dlbox-cuda.pth", site):
            os.utime(path, ns=times)
    if (environment / "conda-meta").exists():
        (hooks := environment / "etc/conda/activate.d").mkdir(parents=True, exist_ok=True)
        _write(hooks / "dlbox-cuda.sh", _exports(variables))
    if (activate := environment / "bin/activate").exists():
        text = re.sub(f"{_BEGIN}.*?{_END}", "", activate.read_text(), flags=re.DOTALL)
        undo = f'{_BEGIN}    eval "${{_DLBOX_CUDA_UNDO-}}"; unset _DLBOX_CUDA_UNDO\n{_END}'
        text = re.sub(r"(?m)^(deactivate *\(\) *\{\n)", lambda found: found[1] + undo, text, count=1)
        _write(activate, f"{text}{_BEGIN}{_undo_note(variables)}{_exports(variables)}{_END}")
    return variables


def _exports(variables: dict[str, str]) -> str:
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()]
    # The environment's own programs stay in front of the toolkit's.
    path = 'export PATH="${PATH%%:*}:$CUDA_HOME/bin:${PATH#*:}"\n' if "CUDA_HOME" in variables else ""
    return "".join(lines) + path


def _undo_note(variables: dict[str, str]) -> str:
    """Shell that keeps each variable's present value for `deactivate`."""
    return "_DLBOX_CUDA_UNDO=\n" + "".join(
        f'if [ -n "${{{name}+set}}" ]; then _DLBOX_OLD_{name}=${name}; '
        f'_DLBOX_CUDA_UNDO="$_DLBOX_CUDA_UNDO {name}=\\$_DLBOX_OLD_{name};"; '
        f'else _DLBOX_CUDA_UNDO="$_DLBOX_CUDA_UNDO unset {name};"; fi\n'
        for name in variables
    )


def _write(path: Path, text: str) -> None:
    """Replace a file in one step, by a new one, since conda's and uv's files are hard links into their caches."""
    (draft := path.with_name(f"{path.name}~")).write_text(text)
    draft.replace(path)

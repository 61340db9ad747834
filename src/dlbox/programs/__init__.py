"""The Python programs that run on a host, and how each is packed for the journey."""

import io
import json
import tarfile
import zipfile
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from dlbox import paths

_PACKAGE = Path(__file__).parent.parent


@cache
def benchmark() -> bytes:
    """The benchmark as a tar archive, with the one library that it needs."""
    pynvml = find_spec("pynvml")
    assert pynvml and pynvml.origin
    sources = [_PACKAGE / "__init__.py", *filter(Path.is_file, (_PACKAGE / "benchmark").iterdir())]
    files = {str(path.relative_to(_PACKAGE.parent)): path for path in sources} | {"pynvml.py": Path(pynvml.origin)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, path in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = path.stat().st_size, 10**9
            archive.addfile(entry, io.BytesIO(path.read_bytes()))
    return buffer.getvalue()


@cache
def source(name: str) -> str:
    """The text of one of the programs in this folder, each of which stands alone."""
    return Path(__file__).with_name(f"{name}.py").read_text()


def gpu_code_check(package: str, capabilities: tuple[str, ...], *, mostly: bool = True) -> str:
    """Python that fails unless an installed package holds native code for each compute capability."""
    call = f"check['main']({package!r}, *{capabilities!r}, mostly={mostly})"
    return f"check = {{}}; exec({source('gpu_code')!r}, check); {call}"


def user_command(host: Mapping[str, object]) -> bytes:
    """dlbox-venv as one executable file, with what it must know of its host."""
    others = {"dlbox/venv_tool/host.json": json.dumps(host, separators=(",", ":")), "dlbox/text.py": _text("text.py")}
    return _zipapp("venv_tool", others)


@cache
def user_libraries() -> bytes:
    """The libraries that dlbox-venv imports, as the controller has them. Each also runs without its compiled parts."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in ("packaging", "tomli", "yaml"):
            found = find_spec(name)
            assert found and found.origin
            for path in (folder := Path(found.origin).parent).rglob("*.py"):
                archive.write(path, path.relative_to(folder.parent))
    return buffer.getvalue()


@cache
def _text(name: str) -> str:
    return (_PACKAGE / name).read_text()


@cache
def hold_command() -> bytes:
    """dlbox-hold as one executable file."""
    places = f"HOLDS = {paths.HOLDS!r}\nHOLD_LIMIT = {paths.HOLD_LIMIT!r}\n"
    return _zipapp("hold_tool", {"dlbox/paths.py": places, "dlbox/durations.py": _text("durations.py")})


def _zipapp(package: str, other_files: Mapping[str, str]) -> bytes:
    """A package of dlbox's as a program. The same inputs give the same bytes, so a host that has it is left alone."""
    files = {
        f"dlbox/{package}/{path.name}": _text(f"{package}/{path.name}") for path in (_PACKAGE / package).glob("*.py")
    }
    files |= {"dlbox/__init__.py": "", "__main__.py": f"from dlbox.{package}.__main__ import main\n\nmain()\n"}
    buffer = io.BytesIO()
    buffer.write(f"#!/usr/bin/python3 -I\n# {paths.MARK}\n".encode())
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, text in sorted({**files, **other_files}.items()):
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()

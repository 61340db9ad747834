"""Which files in an environment's folder are its own. People also make a venv right in their project's folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from dlbox.venv_tool import distributions, standing
from dlbox.venv_tool.host import host_setting

# uv and venv write these over whatever is there. They tell git and backup programs to pass over the whole folder.
SKIP_MARKS = (".gitignore", "CACHEDIR.TAG")
_ALWAYS = (*SKIP_MARKS, "pyvenv.cfg", ".python", ".cuda", "cuda.json", "lib/python3*", "include/site")
_PROGRAMS = ("python", "python3", "python3.*", "activate", "activate.*", "Activate.ps1", "activate_this.py", "*.bat")
_IN_A_NEW_ONE = ("bin", "include", "lib", "lib64", "share", "etc", "constraints.txt", "pip.conf", ".lock")
_OF_CONDA = ("conda-meta", "compiler_compat", "libexec", "man", "sbin", "ssl", "var", "*-conda*-linux-gnu")


def of_venv(folder: Path) -> list[str]:
    """The relative paths of all that a venv and its packages have put there."""
    patterns = [*_ALWAYS, *(f"bin/{name}" for name in _PROGRAMS)]
    found = {one for pattern in patterns for one in _matching(folder, pattern)}
    found.update([folder / "lib64"] if (folder / "lib64").is_symlink() else folder.glob("lib64/python3*"))
    for package in distributions.of(folder).values():
        outside = (
            Path(os.path.normpath(package.record.parent / one)) for one in package.files if one.startswith("../")
        )
        found.update(one for one in outside if folder in one.parents and os.path.lexists(one))
    if standing.is_standing(folder):
        found.update(one for name in ("constraints.txt", "pip.conf") for one in _matching(folder, name))
        found.update(filter(_starts_a_shared_program, folder.glob("bin/*")))
    return sorted(str(one.relative_to(folder)) for one in found if not found.intersection(one.parents))


def names_in_a_new_one(folder: Path) -> set[str]:
    """The entries at the top of the folder that making an environment may have put there."""
    names = {one.name for pattern in (*_IN_A_NEW_ONE, *_OF_CONDA) for one in _matching(folder, pattern)}
    for record in folder.glob("conda-meta/*.json"):
        with suppress(ValueError):  # it was being written
            names.update(one.partition("/")[0] for one in json.loads(record.read_text()).get("files", ()))
    return names | {one.partition("/")[0] for one in of_venv(folder)}


def _matching(folder: Path, pattern: str) -> list[Path]:
    """The paths that match a pattern, broken links included. glob passes over one that is named outright."""
    if "*" in pattern:
        return list(folder.glob(pattern))
    return [folder / pattern] if os.path.lexists(folder / pattern) else []


def _starts_a_shared_program(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return start.startswith(b"#!/bin/sh\nexec ") and os.fsencode(host_setting("home")) in start

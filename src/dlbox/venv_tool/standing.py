"""Environments that stand on one of the host's shared venvs, and so need no download of their framework."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path

from dlbox.venv_tool import distributions
from dlbox.venv_tool.fitting import torch_index
from dlbox.venv_tool.host import Refusal, host_setting, source_of

# The shared venv's packages that an environment which stands on it cannot replace.
_HELD_NAMES = ("torch", "triton", "tensorflow", "jax", "jaxlib")
_HELD_PREFIXES = ("jax-cuda", "nvidia-cudnn-cu")


def shared_venv(framework: str) -> Path | None:
    shared = Path(host_setting("home"), framework).resolve()
    return shared if (shared / "bin/python").exists() and distributions.site_packages(shared) else None


def python_of(venv: Path) -> str:
    return distributions.site_packages(venv)[0].parent.name[len("python") :]


def held_versions(environment: Path) -> list[str]:
    """The pins of the packages that an environment has from its shared venv, and cannot replace."""
    return (environment / "constraints.txt").read_text().split() if is_standing(environment) else []


def is_standing(environment: Path) -> bool:
    return any((site / "dlbox.pth").exists() for site in distributions.site_packages(environment))


def make(shared: Path, folder: Path, *, is_trial: bool = False) -> None:
    """Make a venv that sees the shared one's packages and programs. A trial takes no lease on the shared venv."""
    made = subprocess.run([shared / "bin/python", "-I", "-m", "venv", "--without-pip", folder], capture_output=True)
    if made.returncode:
        raise Refusal(f"Could not make {folder}: {made.stderr.decode(errors='replace').strip()}")
    (ours, *_), (theirs, *_) = distributions.site_packages(folder), distributions.site_packages(shared)
    held = []
    for record in theirs.glob("*.dist-info"):
        name, _, version = record.stem.partition("-")
        if (name := name.replace("_", "-").lower()) in _HELD_NAMES or name.startswith(_HELD_PREFIXES):
            held.append(f"{name}=={version}\n")
    lease = os.path.join(folder if is_trial else host_setting("leases"), shared.name)
    (ours / "_dlbox_base.py").write_text(f"{source_of('base.py')}\nstand_on({str(theirs)!r}, {lease!r})\n")
    (ours / "dlbox.pth").write_text("import _dlbox_base\n")
    (constraints := folder / "constraints.txt").write_text("".join(sorted(held)))
    (folder / "pip.conf").write_text(f"[install]\nconstraint = {constraints.as_uri()}\n{_find_links(held)}")
    _constrain_uv(folder / "bin/activate", constraints.as_uri())
    for script in filter(Path.is_file, (shared / "bin").iterdir()):
        own = folder / "bin" / script.name
        if not own.exists() and not script.name.startswith(("activate", "deactivate")):
            with script.open("rb") as file:
                command = [folder / "bin/python", script] if file.read(2) == b"#!" else [script]
            own.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
            own.chmod(0o755)
    subprocess.run([folder / "bin/python", "-I", "-c", ""])  # which takes its lease, and lists the shared packages


def _find_links(held: list[str]) -> str:
    """
    The line of pip.conf that takes torchvision and torchaudio for the same CUDA as the host's PyTorch. It names no
    index, so that a user's own stay in force.
    """
    tags = [line.strip().partition("+")[2] for line in held if line.startswith("torch==") and "+" in line]
    if not tags or "@" in (index := torch_index(tags[0])):
        return ""
    return f"find-links = {index}/torchvision/ {index}/torchaudio/\n"


def _constrain_uv(activate: Path, constraints: str) -> None:
    """Have `activate` set UV_CONSTRAINT, unless the user has. uv reads no settings from an environment's folder."""
    ours = shlex.quote(constraints)
    undo = f'unset VIRTUAL_ENV; [ "${{UV_CONSTRAINT-}}" != {ours} ] || unset UV_CONSTRAINT\n'
    text = activate.read_text().replace("unset VIRTUAL_ENV\n", undo, 1)
    activate.write_text(f'{text}\n[ -n "${{UV_CONSTRAINT-}}" ] || export UV_CONSTRAINT={ours}\n')

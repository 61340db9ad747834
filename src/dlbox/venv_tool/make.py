"""Make an environment that stands on one of the host's shared venvs."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from dlbox.venv_tool.host import TITLES, Refusal, host_setting, source_of

_HELD = ("torch", "triton", "tensorflow", "jax", "jaxlib", "jax-cuda", "nvidia-cudnn-cu")


def _site_packages(venv: Path) -> Path:
    return next(venv.glob("lib/python3*/site-packages"))


def make(framework: str, folder: Path) -> None:
    shared = Path(host_setting("home"), framework).resolve()
    if not (shared / "bin/python").exists():
        raise Refusal(f"This host has no {TITLES[framework]}. Its admin can add it, with dlbox_{framework} = True.")
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} is not an empty folder. Choose another, or remove it first.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        made = subprocess.run([shared / "bin/python", "-I", "-m", "venv", "--without-pip", folder], capture_output=True)
        if made.returncode:
            raise OSError(made.stderr.decode(errors="replace").strip())
        _stand_on(shared, folder)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise Refusal(f"Could not make {folder}: {error}") from None
    print(f"Made {folder} on top of {shared.name}. To use it:\n\n    . {shlex.quote(f'{folder}/bin/activate')}")


def _stand_on(shared: Path, folder: Path) -> None:
    ours, theirs = _site_packages(folder), _site_packages(shared)
    held = []
    for record in theirs.glob("*.dist-info"):
        name, _, version = record.stem.partition("-")
        if (name := name.replace("_", "-").lower()) in _HELD or name.startswith(_HELD[-2:]):
            held.append(f"{name}=={version}\n")
    lease = os.path.join(host_setting("leases"), shared.name)
    (ours / "_dlbox_base.py").write_text(f"{source_of('base.py')}\nstand_on({str(theirs)!r}, {lease!r})\n")
    (ours / "dlbox.pth").write_text("import _dlbox_base\n")
    (constraints := folder / "constraints.txt").write_text("".join(sorted(held)))
    (folder / "pip.conf").write_text(f"[install]\nconstraint = {constraints.as_uri()}\n{_index(held)}")
    _constrain_uv(folder / "bin/activate", constraints.as_uri())
    for script in filter(Path.is_file, (shared / "bin").iterdir()):
        if not (own := folder / "bin" / script.name).exists() and not script.name.startswith(
            ("activate", "deactivate")
        ):
            with script.open("rb") as file:
                command = [folder / "bin/python", script] if file.read(2) == b"#!" else [script]
            own.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
            own.chmod(0o755)
    subprocess.run([folder / "bin/python", "-I", "-c", ""])  # which takes its lease, and lists the shared packages


def _index(held: list[str]) -> str:
    """So that torchvision comes for the same CUDA as the host's PyTorch. A user's own indexes stay in force."""
    tags = [line.strip().partition("+")[2] for line in held if line.startswith("torch==") and "+" in line]
    urls = [arguments[1].partition("=")[2] for arguments in host_setting("advice")["torch"].values()]
    if not (tags and urls) or "@" in urls[0]:
        return ""
    index = f"{urls[0].rpartition('/')[0]}/{tags[0]}"
    return f"find-links = {index}/torchvision/ {index}/torchaudio/\n"


def _constrain_uv(activate: Path, constraints: str) -> None:
    """uv reads no settings from an environment's folder. A value that the user has set is left alone."""
    ours = shlex.quote(constraints)
    undo = f'unset VIRTUAL_ENV; [ "${{UV_CONSTRAINT-}}" != {ours} ] || unset UV_CONSTRAINT\n'
    text = activate.read_text().replace("unset VIRTUAL_ENV\n", undo, 1)
    activate.write_text(f'{text}\n[ -n "${{UV_CONSTRAINT-}}" ] || export UV_CONSTRAINT={ours}\n')

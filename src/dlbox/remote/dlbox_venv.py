"""
Make a private Python environment on top of this host's proven framework, or check any environment.

    dlbox-venv torch|tensorflow|jax FOLDER
    dlbox-venv check FOLDER

Neither needs sudo, and neither downloads anything.
"""

from __future__ import annotations

import argparse
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

# dlbox fills this in for each host: its folders, the programs below, and the builds that work on its cards.
HOST: dict[str, Any] = {}

_TITLES = {"torch": "PyTorch", "tensorflow": "TensorFlow", "jax": "JAX"}
_HELD = ("torch", "triton", "tensorflow", "jax", "jaxlib", "jax-cuda", "nvidia-cudnn-cu")
_BUSY = r"(?i)out.of.memory|busy or unavailable|DEVICES?_UNAVAILABLE|RESOURCE_EXHAUSTED|ALLOC_FAILED"
# It asks for the cards, so that a broken environment is not taken for a broken host.
_OWN_PYTHON = Path(sys.executable)


class Refusal(Exception):
    pass


def _site_packages(venv: Path) -> Path:
    return next(venv.glob("lib/python3*/site-packages"))


def make(framework: str, folder: Path) -> None:
    shared = Path(HOST["home"], framework).resolve()
    if not (shared / "bin/python").exists():
        raise Refusal(f"This host has no {_TITLES[framework]}. Its admin can add it, with dlbox_{framework} = True.")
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
    lease = os.path.join(HOST["leases"], shared.name)
    (ours / "_dlbox_base.py").write_text(f"{HOST['base']}\nstand_on({str(theirs)!r}, {lease!r})\n")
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
    urls = [arguments[1].partition("=")[2] for arguments in HOST["advice"]["torch"].values()]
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


def _ask(python: Path, what: str, path: list[str] | None = None) -> dict[str, Any]:
    """The answer of venv_trial.py, with that LD_LIBRARY_PATH. A crash leaves what it had found until then."""
    changes = {} if path is None else {"LD_LIBRARY_PATH": ":".join(path)}
    try:
        done = subprocess.run(
            [python, *["-I"] * (python is _OWN_PYTHON), "-c", HOST["trial"], what],
            capture_output=True,
            env={**os.environ, **changes},
            cwd="/",
            timeout=300,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"{python} does not run ({type(error).__name__}). Make the environment again.") from None
    answer: dict[str, Any] = {}
    for line in done.stdout.decode(errors="replace").splitlines():
        answer.update(json.loads(line[6:]) if line.startswith("dlbox {") else {})
    if done.returncode and "error" not in answer:
        answer["error"] = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300] or "it crashed"
    return answer


def check(folder: Path) -> bool:
    python = folder if folder.is_file() else folder / "bin/python"
    if not python.is_symlink() and not python.exists():
        raise Refusal(f"{folder} is not a venv or a conda environment: it has no bin/python.")
    contents = _ask(python, "contents")
    if "error" in contents:
        hint = "Run: unset PYTHONHOME" if os.environ.get("PYTHONHOME") else "The check needs Python 3.6 or newer."
        raise Refusal(f"{python} cannot run the check ({contents['error']}). {hint}")
    host = _ask(_OWN_PYTHON, "cards")
    if "error" in host and _library_path():
        host = _ask(_OWN_PYTHON, "cards", _driver_path())
    host.update(contents)
    if "error" in host or not host["cards"]:
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
        way_out = "Run: unset CUDA_VISIBLE_DEVICES" if hidden is not None else "Ask the admin to run `dlbox doctor`."
        raise Refusal(f"CUDA finds no card here, in any environment ({host.get('error', 'none is listed')}). {way_out}")
    if not host["frameworks"]:
        raise Refusal(f"{folder} has no PyTorch, TensorFlow or JAX.")
    verdicts = [_judge(python, name, host) for name in host["frameworks"]]
    return all(verdicts)


def _judge(python: Path, name: str, host: dict[str, Any]) -> bool:
    found = _ask(python, name)
    title = f"{_TITLES[name]} {found.get('version', '')}".strip()
    if "error" not in found:
        print(f"{title} can use {' and '.join(card['name'] for card in host['cards'])}.")
        return True
    if found.get("too_old"):
        print(f"{title} is too old for this check, which needs {found['too_old']} or newer.")
        return False
    if known := _cause(found, host):
        cause, mend = known, _reinstall(python, name, host)
    elif "version" in found and (re.search(_BUSY, found["error"]) or _ask(_OWN_PYTHON, "room").get("full")):
        print(f"{title} could not be tried, since other jobs fill or hold a card ({found['error']}). Try again later.")
        return False
    elif hiding := _hiding(python, name):
        rest = ":".join(one for one in _library_path() if one not in hiding)
        cause = f"a library that it needs is hidden by {' and '.join(hiding)}, on LD_LIBRARY_PATH ({found['error']})"
        mend = f"export LD_LIBRARY_PATH={shlex.quote(rest)}" if rest else "unset LD_LIBRARY_PATH"
    else:
        cause = found["error"] if "version" in found else f"it does not import ({found['error']})"
        mend = _reinstall(python, name, host)
    print(f"{title} cannot use the cards: {cause}. To mend it:\n\n    {mend}\n")
    return False


def _library_path() -> list[str]:
    return list(dict.fromkeys(filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))))


def _holds(folder: str, pattern: str) -> bool:
    return bool(glob.glob(f"{glob.escape(folder)}/{pattern}"))


def _driver_path() -> list[str]:
    """The least LD_LIBRARY_PATH on which CUDA starts. On some hosts, only that variable leads to the driver."""
    options = [[], *([one] for one in _library_path() if _holds(one, "libcuda.so.1"))]
    return next((path for path in options if "error" not in _ask(_OWN_PYTHON, "cards", path)), [])


def _hiding(python: Path, name: str) -> list[str]:
    """The folders to take off LD_LIBRARY_PATH. They are found by trying, since others like them may be needed."""
    folders = _library_path()

    def works_without(gone: list[str]) -> bool:
        return "error" not in _ask(python, name, [one for one in folders if one not in gone])

    suspects = [one for one in folders if _holds(one, "*.so*")]
    for one in sorted(suspects, key=lambda one: not _holds(one, "lib[cn][uvc]*.so*")):
        if works_without([one]):
            return [one]
    needed = _driver_path() if suspects else []
    hiding = [one for one in suspects if one not in needed]
    if len(hiding) < 2 or not works_without(hiding):
        return []
    for one in list(hiding):
        if len(hiding) > 2 and works_without([other for other in hiding if other != one]):
            hiding.remove(one)
    return hiding


def _cause(found: dict[str, Any], host: dict[str, Any]) -> str | None:
    """What is wrong with the build itself."""
    if "version" not in found:
        return None
    if not found.get("cuda"):
        return "it is a build for the CPU alone"
    for card in host["cards"]:
        sm = card["sm"]
        native = any(one // 10 == sm // 10 and one <= sm for one in found.get("code", []))
        if (found.get("code") and not native) or (sm < 75 and found["cuda"] >= 13):
            return f"it has no code for the {card['name']}, of compute capability {sm // 10}.{sm % 10}"
        if sm < 75 and found.get("cudnn", [0]) > [9, 10]:
            return f"its cuDNN has no code for the {card['name']}"
    if found["cuda"] > host["cuda"]:
        return f"it is built for CUDA {found['cuda']}, and this host's driver runs up to CUDA {host['cuda']}"
    return None


def _afresh(name: str) -> str:
    if Path(HOST["home"], name, "bin/python").exists():
        return f"dlbox-venv {name} NEW_FOLDER"
    if arguments := HOST["advice"][name].get("{}.{}".format(*sys.version_info)):
        return f"{_OWN_PYTHON} -m venv NEW_FOLDER && NEW_FOLDER/bin/pip install {shlex.join(arguments)}"
    return f"dlbox-venv {name} NEW_FOLDER    # once the admin has set dlbox_{name} = True"


def _reinstall(python: Path, name: str, host: dict[str, Any]) -> str:
    if any(python.parent.parent.glob("lib/python3*/site-packages/dlbox.pth")):
        return f"{_afresh(name)}    # if that fails too, tell the admin"
    arguments = HOST["advice"][name].get(host["python"])
    if not arguments:
        return f"{_afresh(name)}    # no wheel for Python {host['python']} runs on these cards"
    # These are each built for one PyTorch, and would bring it back.
    arguments = [*arguments, *(one for one in host["frameworks"][name] if one in ("torchvision", "torchaudio"))]
    pip, where = ([str(python), "-m", "pip"], []) if host["pip"] else (["uv", "pip"], ["--python", str(python)])
    # The old one goes first: an installer would take it for the one that is asked for, if their versions agree.
    remove = [*pip, "uninstall", *(where or ["-y"]), *host["frameworks"][name]]
    return f"{shlex.join(remove)} && {shlex.join([*pip, 'install', *where, *arguments])}"


def main() -> None:
    parser = argparse.ArgumentParser("dlbox-venv", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=[*_TITLES, "check"], type=lambda word: word.lower().replace("pytorch", "torch"))
    parser.add_argument("folder", type=lambda text: Path(os.path.abspath(os.path.expanduser(text))))
    options = parser.parse_args()
    try:
        if options.what != "check":
            make(options.what, options.folder)
        elif not check(options.folder):
            sys.exit(1)
    except (Refusal, OSError) as refusal:
        sys.exit(f"dlbox-venv: {refusal}")


if __name__ == "__main__":
    main()

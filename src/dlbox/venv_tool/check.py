"""Check that an environment can use the cards, and if it cannot, name the cause and the way to mend it."""

from __future__ import annotations

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from dlbox.venv_tool.asking import OWN_PYTHON, ask
from dlbox.venv_tool.host import TITLES, Refusal, host_setting
from dlbox.venv_tool.library_path import driver_folders, hiding_folders, listed_folders

_BUSY = r"(?i)out.of.memory|busy or unavailable|DEVICES?_UNAVAILABLE|RESOURCE_EXHAUSTED|ALLOC_FAILED"


def check(folder: Path) -> bool:
    python = folder if folder.is_file() else folder / "bin/python"
    if not python.is_symlink() and not python.exists():
        raise Refusal(f"{folder} is not a venv or a conda environment: it has no bin/python.")
    contents = ask(python, "contents")
    if "error" in contents:
        hint = "Run: unset PYTHONHOME" if os.environ.get("PYTHONHOME") else "The check needs Python 3.6 or newer."
        raise Refusal(f"{python} cannot run the check ({contents['error']}). {hint}")
    host = ask(OWN_PYTHON, "cards")
    if "error" in host and listed_folders():
        host = ask(OWN_PYTHON, "cards", driver_folders())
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
    found = ask(python, name)
    title = f"{TITLES[name]} {found.get('version', '')}".strip()
    if "error" not in found:
        print(f"{title} can use {' and '.join(card['name'] for card in host['cards'])}.")
        return True
    if found.get("too_old"):
        print(f"{title} is too old for this check, which needs {found['too_old']} or newer.")
        return False
    if known := _cause(found, host):
        cause, mend = known, _reinstall(python, name, host)
    elif "version" in found and (re.search(_BUSY, found["error"]) or ask(OWN_PYTHON, "room").get("full")):
        print(f"{title} could not be tried, since other jobs fill or hold a card ({found['error']}). Try again later.")
        return False
    elif hiding := hiding_folders(python, name):
        rest = ":".join(one for one in listed_folders() if one not in hiding)
        cause = f"a library that it needs is hidden by {' and '.join(hiding)}, on LD_LIBRARY_PATH ({found['error']})"
        mend = f"export LD_LIBRARY_PATH={shlex.quote(rest)}" if rest else "unset LD_LIBRARY_PATH"
    else:
        cause = found["error"] if "version" in found else f"it does not import ({found['error']})"
        mend = _reinstall(python, name, host)
    print(f"{title} cannot use the cards: {cause}. To mend it:\n\n    {mend}\n")
    return False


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
    if Path(host_setting("home"), name, "bin/python").exists():
        return f"dlbox-venv {name} NEW_FOLDER"
    if arguments := host_setting("advice")[name].get("{}.{}".format(*sys.version_info)):
        return f"{OWN_PYTHON} -m venv NEW_FOLDER && NEW_FOLDER/bin/pip install {shlex.join(arguments)}"
    return f"dlbox-venv {name} NEW_FOLDER    # once the admin has set dlbox_{name} = True"


def _reinstall(python: Path, name: str, host: dict[str, Any]) -> str:
    if any(python.parent.parent.glob("lib/python3*/site-packages/dlbox.pth")):
        return f"{_afresh(name)}    # if that fails too, tell the admin"
    arguments = host_setting("advice")[name].get(host["python"])
    if not arguments:
        return f"{_afresh(name)}    # no wheel for Python {host['python']} runs on these cards"
    # These are each built for one PyTorch, and would bring it back.
    arguments = [*arguments, *(one for one in host["frameworks"][name] if one in ("torchvision", "torchaudio"))]
    pip, where = ([str(python), "-m", "pip"], []) if host["pip"] else (["uv", "pip"], ["--python", str(python)])
    # The old one goes first: an installer would take it for the one that is asked for, if their versions agree.
    remove = [*pip, "uninstall", *(where or ["-y"]), *host["frameworks"][name]]
    return f"{shlex.join(remove)} && {shlex.join([*pip, 'install', *where, *arguments])}"

"""Find the cause and the mend when a framework has failed its trial on the cards."""

from __future__ import annotations

import re
import shlex
from typing import Any, Mapping

from dlbox.venv_tool import standing
from dlbox.venv_tool.asking import OWN_PYTHON, ask
from dlbox.venv_tool.faults import Environment, Fault
from dlbox.venv_tool.host import TITLES
from dlbox.venv_tool.library_path import hiding_folders, listed_folders

_BUSY = r"(?i)out.of.memory|busy or unavailable|DEVICES?_UNAVAILABLE|RESOURCE_EXHAUSTED|ALLOC_FAILED"


class NotTried(str):
    """Why a framework could not be tried, which is no fault of the environment's."""


def title_of(name: str, found: Mapping[str, Any]) -> str:
    return f"{TITLES.get(name, 'CuPy')} {found.get('version', '')}".strip()


def judge(environment: Environment, name: str, found: Mapping[str, Any], host: Mapping[str, Any]) -> Fault | NotTried:
    """Explain a trial that has failed. `found` is its answer, and `host` says what the cards and the driver are."""
    title, error, is_tried = title_of(name, found), found["error"], False
    if found.get("too_old"):
        return NotTried(f"{title} is too old for this check, which needs {found['too_old']} or newer.")
    if known := _cause(found, host):
        cause, mend = known, _reinstall(environment, name)
    elif "Numpy is not available" in error:
        return Fault(f"{title} was built for NumPy 1, and NumPy 2 is installed.", environment.pip("install", "numpy<2"))
    elif "_tf_api_names" in error:
        return Fault(f"{title} does not import with NumPy 2.6 or newer.", environment.pip("install", "numpy<2.6"))
    elif "version" in found and (re.search(_BUSY, error) or ask(OWN_PYTHON, "room").get("full")):
        return NotTried(f"{title} could not be tried, since other jobs fill or hold a card ({error}). Try again later.")
    elif hiding := hiding_folders(environment.python, name):
        rest, is_tried = ":".join(one for one in listed_folders() if one not in hiding), True
        cause = f"a library that it needs is hidden by {' and '.join(hiding)}, on LD_LIBRARY_PATH ({error})"
        mend = f"export LD_LIBRARY_PATH={shlex.quote(rest)}" if rest else "unset LD_LIBRARY_PATH"
    elif "executable stack" in error:
        cause, mend = f"this glibc refuses its library ({error})", "export GLIBC_TUNABLES=glibc.rtld.execstack=2"
    else:
        cause, mend = error if "version" in found else f"it does not import ({error})", _reinstall(environment, name)
    return Fault(f"{title} cannot use the cards: {cause}.", mend, is_tried)


def _cause(found: Mapping[str, Any], host: Mapping[str, Any]) -> str | None:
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


def _reinstall(environment: Environment, name: str) -> str:
    if name not in TITLES:
        return ""
    if standing.is_standing(environment.folder):
        return f"dlbox-venv {name} NEW_FOLDER    # if that fails too, tell the admin"
    present = environment.said["frameworks"][name]
    # These are each built for one PyTorch, and would bring it back.
    again = [name, *(one for one in present if one in ("torchvision", "torchaudio"))]
    # The old one goes first: an installer would take it for the one that is asked for.
    return f"{environment.pip('uninstall', *present)} && {environment.add(*again)}"

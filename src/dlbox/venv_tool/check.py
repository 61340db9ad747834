"""Check an environment by trying it. Each fault is printed with its cause, and the way to mend it."""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from pathlib import Path
from typing import Any

from dlbox.text import printable
from dlbox.venv_tool import check_compiler, check_files, check_frameworks, check_requirements, distributions
from dlbox.venv_tool.asking import OWN_PYTHON, ask
from dlbox.venv_tool.check_frameworks import NotTried
from dlbox.venv_tool.check_native import NativeCheck
from dlbox.venv_tool.faults import Environment, Fault
from dlbox.venv_tool.host import TITLES, Refusal, say
from dlbox.venv_tool.library_path import driver_folders, listed_folders
from dlbox.venv_tool.transaction import UNFINISHED


class Verdict(Enum):
    SOUND = "sound"
    FAULTY = "faulty"
    # No fault was found, but the cards could not be tried.
    UNKNOWN = "unknown"


def _open(folder: Path) -> Environment:
    """Ask the environment's Python what it holds. Refuse one that is unfinished, dead, or no environment at all."""
    python = folder if folder.is_file() else folder / "bin/python"
    top = python.parent.parent
    if (top / UNFINISHED).exists() and os.environ.get("DLBOX_MAKING") != str(top):
        raise Refusal(f"{top} is not finished. If nothing is making it now, run the command that began it again.")
    if not python.is_symlink() and not python.exists():
        raise Refusal(f"{folder} is not a venv or a conda environment: it has no bin/python.")
    said = ask(python, "contents") if python.exists() else None
    made_for = {site.parent.name for site in distributions.site_packages(top) if any(site.iterdir())}
    is_venv = (top / "pyvenv.cfg").exists()
    if not said or ("python" in said and is_venv and made_for and f"python{said['python']}" not in made_for):
        words = f"{top} is dead, since its {' and '.join(sorted(made_for)) or 'Python'} is gone from this host."
        raise Refusal(str(Fault(words, f"dlbox-venv rebuild {shlex.quote(str(top))}")))
    if "error" in said:
        hint = "Run: unset PYTHONHOME" if os.environ.get("PYTHONHOME") else "The check needs Python 3.6 or newer."
        raise Refusal(f"{python} cannot run the check ({said['error']}). {hint}")
    return Environment(python, said, distributions.in_folders(map(Path, said["path"])))


def _cards() -> dict[str, Any] | NotTried:
    """The host's cards and its driver's CUDA version, or why they cannot be had."""
    host = ask(OWN_PYTHON, "cards")
    if "error" in host and listed_folders():
        host = ask(OWN_PYTHON, "cards", driver_folders())
    if "error" not in host and host["cards"]:
        return host
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
    way_out = "Run: unset CUDA_VISIBLE_DEVICES" if hidden is not None else "Ask the admin to run `dlbox doctor`."
    return NotTried(f"CUDA finds no card here, in any environment ({host.get('error', 'none is listed')}). {way_out}")


def check(folder: Path) -> Verdict:
    environment = _open(folder)
    with ThreadPoolExecutor(8) as pool:
        trials = {name: pool.submit(ask, environment.python, name) for name in environment.said["frameworks"]}
        cards, of_files = pool.submit(_cards), pool.submit(lambda: list(check_files.judge(environment)))
        native = NativeCheck(environment)
        of_native = pool.submit(lambda: list(native.judge()))
        tried_otherwise = {*native.tasks, *(one for names in environment.said["frameworks"].values() for one in names)}
        of_others = pool.submit(lambda: list(check_requirements.judge(environment, other_than=tried_otherwise)))
        cuda = trials["torch"].result().get("cuda") if "torch" in trials else None
        compiler = check_compiler.judge(environment, cuda) if cuda else None
    answers = {name: trial.result() for name, trial in trials.items()}
    found: list[Fault | NotTried] = [*of_files.result()]
    # A library that is lost or overwritten explains whatever else fails, and another mend would not help.
    if all(one.is_remark for one in of_files.result()):
        found += _judge_frameworks(environment, answers, cards.result())
        is_torch_broken = "torch" in answers and "version" not in answers["torch"]
        of_packages = (*of_native.result(), *of_others.result())
        found += (one for one in of_packages if not (is_torch_broken and re.search("(?i)torch", one.words)))
    if isinstance(compiler, Fault):
        found.append(compiler)
    for one in found:
        say(printable(str(one)))
    if any(isinstance(one, Fault) and not one.is_remark for one in found):
        return Verdict.FAULTY
    tried = [f"{len(native.tasks)} of its {len(environment.packages)} packages have other native code, and each loads"]
    tried.append("no library is lost or harmfully overwritten")
    if isinstance(compiler, str):
        tried.append(compiler)
    if any(isinstance(one, NotTried) for one in found):
        say(f"No fault was found in what could be tried: {'; '.join(tried)}.")
        return Verdict.UNKNOWN
    working = [check_frameworks.title_of(name, {}) for name, answer in answers.items() if "error" not in answer]
    computed = f"{' and '.join(working)} computed on each card" if working else "it has no framework to compute with"
    say(f"The environment is sound: {'; '.join([computed, *tried])}.")
    return Verdict.SOUND


def _judge_frameworks(
    environment: Environment, answers: dict[str, dict[str, Any]], host: dict[str, Any] | NotTried
) -> list[Fault | NotTried]:
    found: list[Fault | NotTried] = [host] if answers and isinstance(host, NotTried) else []
    working = [name for name, answer in answers.items() if "error" not in answer]
    for name, answer in answers.items():
        title = check_frameworks.title_of(name, answer)
        if isinstance(host, NotTried):
            if "version" not in answer:
                found.append(check_frameworks.judge(environment, name, answer, {"cards": []}))
        elif name in working:
            say(f"{title} can use {_names(host['cards'])}.")
        elif {*working} & {*TITLES} and "version" in answer and not _has_own_cuda(environment, name, answer):
            found.append(Fault(f"{title} is here without its CUDA, and so uses only the CPU.", is_remark=True))
        else:
            found.append(check_frameworks.judge(environment, name, answer, host))
    return found


def _names(cards: list[dict[str, Any]]) -> str:
    counts = Counter(card["name"] for card in cards)
    return " and ".join(name if count == 1 else f"{name} ({count} cards)" for name, count in counts.items())


def _has_own_cuda(environment: Environment, name: str, answer: dict[str, Any]) -> bool:
    """
    Whether a framework was installed in order to use the cards. Beside one that works, another is often there only for
    its tools, or since some package needs it.
    """
    if name == "tensorflow":
        return any(one.startswith("nvidia-cuda-nvcc") for one in environment.packages)
    return name == "torch" or bool(answer.get("cuda"))

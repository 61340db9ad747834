"""Have micromamba install from conda-forge, or from the lab's mirror of it."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import Sequence

from dlbox.text import without_passwords
from dlbox.venv_tool.host import Refusal, host_setting, network, required_tool, say


def install(prefix: Path, packages: Sequence[str]) -> None:
    """Make a conda environment there, or add to it. The folder may hold other files already."""
    (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
    (prefix / "conda-meta/history").touch()
    cache = os.environ.get("DLBOX_MAMBA_ROOT") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dlbox/mamba"
    )
    variables = {**network(), "CONDA_CHANNELS": os.environ.get("DLBOX_CONDA_CHANNEL") or host_setting("conda_channel")}
    command = [required_tool("micromamba"), "install", "-qy", "--no-rc", "-r", str(cache), "-p", str(prefix), *packages]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Refusal(f"micromamba has failed:\n{without_passwords(done.stderr.strip() or done.stdout.strip())}")


def install_leniently(prefix: Path, python: str, packages: Sequence[str]) -> None:
    """
    Install as `install` does, but drop each pin that conda-forge cannot meet. An exported file pins every library to
    another channel's version.
    """
    packages = list(packages)
    while True:
        try:
            install(prefix, [f"python={python}", *packages])
            return
        except Refusal as refusal:
            # The top level of micromamba's tree of conflicts has the packages that were asked for.
            blamed = re.findall(
                r"^ {0,4}[├└]─ ([\w.-]+) .*(?:does not exist|not installable|no viable options)",
                str(refusal),
                re.MULTILINE,
            )
            loosened = [one for one in packages if _name(one) in blamed and one != _name(one)]
            if not loosened:
                raise
        say(f"conda-forge cannot meet {', '.join(loosened)}, so any version is taken.")
        packages = [_name(one) if one in loosened else one for one in packages]


def _name(package: str) -> str:
    return re.split(r"[=<>!~ ]", package)[0]

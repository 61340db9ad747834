"""What an existing venv holds, as requirements from which it can be made again."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from dlbox.text import without_passwords
from dlbox.venv_tool import distributions, parts, standing, toolchain
from dlbox.venv_tool.distributions import Distribution
from dlbox.venv_tool.fitting import TORCH_FAMILY
from dlbox.venv_tool.host import TITLES, Refusal
from dlbox.venv_tool.uv import pip_settings
from dlbox.venv_tool.wanted import Wanted

_SYSTEM_PACKAGES = "include-system-site-packages"
_FOLLOW_THE_FRAMEWORK = ("nvidia-", "cuda-", "triton", "jaxlib", "jax-cuda")
_LEFT_OUT = "{} is left out, since its source {}. Install it again yourself."


def contents(folder: Path) -> Wanted:
    if not (folder / "pyvenv.cfg").is_file():
        is_conda = (folder / "conda-meta").exists()
        raise Refusal(f"{folder} is not a venv{'. A conda environment has a Python of its own' if is_conda else ''}.")
    # `python -m venv --upgrade` leaves an empty folder for the new Python beside the old one.
    site = max(distributions.site_packages(folder), key=lambda one: len(distributions.in_folders([one])), default=None)
    if not site:
        raise Refusal(f"{folder} has no site-packages, so it is not known what it held.")
    toolchain.require_room_for_record(folder)
    is_standing = standing.is_standing(folder)
    python = None if _sees_the_systems_packages(folder) else site.parent.name[len("python") :]
    wanted = Wanted(is_exact=not is_standing, favourite_python=python)
    if not is_standing:
        settings = pip_settings([folder / "pip.conf"])
        wanted.index, wanted.extra_indexes = settings.get("index-url"), settings.get("extra-index-url", "").split()
    for one in distributions.in_folders([site]).values():
        _add(wanted, one)
    for link in site.glob("*.egg-link"):
        wanted.add(link.read_text().splitlines()[0], site, str(link), is_editable=True)
    wanted.notes += (_LEFT_OUT.format(egg.name, "is not recorded") for egg in site.glob("*.egg"))
    return wanted


def _add(wanted: Wanted, one: Distribution) -> None:
    if one.name == "pip" or (one.is_copy and one.name.startswith(_FOLLOW_THE_FRAMEWORK)):
        return
    if one.has_lost_its_source and one.name not in (*TITLES, *TORCH_FAMILY):
        # An index may have a stranger's package of that name.
        wanted.notes.append(_LEFT_OUT.format(one, f"is gone ({without_passwords(one.origin['url'])})"))
    elif one.is_copy and one.name not in TITLES:
        wanted.add(one.name, one.record, str(one.record))
    else:
        wanted.add(one.source, one.record, str(one.record), is_editable=one.is_editable)


def _sees_the_systems_packages(folder: Path) -> bool:
    return bool(re.search(f"{_SYSTEM_PACKAGES} *= *true", (folder / "pyvenv.cfg").read_text(errors="replace")))


def carry_over(old: Path, folder: Path) -> None:
    """Give the new environment what the old one had beside its packages."""
    for name in parts.SKIP_MARKS:
        (folder / name).unlink(missing_ok=True)
        if os.path.lexists(old / name):
            shutil.copy2(old / name, folder / name, follow_symlinks=False)
    if _sees_the_systems_packages(old):
        settings = folder / "pyvenv.cfg"
        settings.write_text(settings.read_text().replace(f"{_SYSTEM_PACKAGES} = false", f"{_SYSTEM_PACKAGES} = true"))

"""Find the folders on LD_LIBRARY_PATH that hide a library, and those that the driver needs."""

from __future__ import annotations

import glob
import os
from pathlib import Path

from dlbox.venv_tool.asking import OWN_PYTHON, ask


def listed_folders() -> list[str]:
    return list(dict.fromkeys(filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))))


def _holds(folder: str, pattern: str) -> bool:
    return bool(glob.glob(f"{glob.escape(folder)}/{pattern}"))


def driver_folders() -> list[str]:
    """The least LD_LIBRARY_PATH on which CUDA starts. On some hosts, only that variable leads to the driver."""
    options = [[], *([one] for one in listed_folders() if _holds(one, "libcuda.so.1"))]
    return next((path for path in options if "error" not in ask(OWN_PYTHON, "cards", path)), [])


def hiding_folders(python: Path, name: str) -> list[str]:
    """The folders to take off LD_LIBRARY_PATH. They are found by trying, since others like them may be needed."""
    folders = listed_folders()

    def works_without(gone: list[str]) -> bool:
        return "error" not in ask(python, name, [one for one in folders if one not in gone])

    suspects = [one for one in folders if _holds(one, "*.so*")]
    for one in sorted(suspects, key=lambda one: not _holds(one, "lib[cn][uvc]*.so*")):
        if works_without([one]):
            return [one]
    needed = driver_folders() if suspects else []
    hiding = [one for one in suspects if one not in needed]
    if len(hiding) < 2 or not works_without(hiding):
        return []
    for one in list(hiding):
        if len(hiding) > 2 and works_without([other for other in hiding if other != one]):
            hiding.remove(one)
    return hiding

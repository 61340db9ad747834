"""Examine a TensorFlow wheel that is a file on the controller, so that a preview can refuse it."""

import zipfile
from functools import cache
from pathlib import Path

from dlbox.controller import files as controller_files
from dlbox.plan.stack import GivenWheel
from dlbox.programs import gpu_code


@cache
def problem(given: GivenWheel, path: Path) -> str | None:
    """Why the wheel will not do: its checksum is wrong, it lacks code for a card, or it has been renamed."""
    if (found := controller_files.sha256(path)) != given.sha256:
        return f"it has the checksum {found}, and dlbox_tensorflow_sha256 is {given.sha256}."
    if lack := gpu_code.problem(str(path), *given.capabilities):
        return lack
    with zipfile.ZipFile(path) as wheel:
        held = [name.partition(".dist-info/")[0] for name in wheel.namelist() if name.endswith(".dist-info/WHEEL")]
    if "-".join(given.file.split("-")[:2]) not in held:
        return f"it holds {' and '.join(held) or 'no package'}. Give it back the name that it was built with."
    return None

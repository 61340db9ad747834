"""What pytest's workers make only once between them: for one run of the tests, or for good."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from dlbox.sandbox import image

ROOT = Path(__file__).parent.parent
# The day for which the stand-in archives and the tests' expectations of support hold.
TODAY = "2026-12-29"
# pytest's main process names the folder, and its workers inherit the name.
IS_MAIN = "DLBOX_TEST_RUN" not in os.environ
RUN = Path(os.environ.get("DLBOX_TEST_RUN") or tempfile.mkdtemp(prefix="dlbox-tests-"))
os.environ["DLBOX_TEST_RUN"] = str(RUN)


def _made(folder, make):
    done = folder.with_name(f"{folder.name}.done")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (done.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder


def once(name, make):
    """A folder for this run. The first worker to ask fills it with `make(folder)`, and the others wait for that."""
    return _made(RUN / name, make)


def cached(name, recipe, make):
    """As `once`, but kept beside the sandbox's images for as long as `recipe` stays the same."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    return _made(image.images_dir() / f"tests/{name}-{digest}", make)

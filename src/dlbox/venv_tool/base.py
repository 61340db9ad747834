"""
Lets this environment import the packages of the host's shared venv. The framework always comes from there, since
that build is known to run on this host's cards. Delete dlbox.pth to stand alone.
"""

from __future__ import annotations

import os
import site
import sys
import zlib
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder

_HELD = ("torch", "torchgen", "functorch", "triton", "tensorflow", "jax", "jaxlib", "jax_plugins", "nvidia.cudnn")
_METADATA = ("METADATA", "WHEEL", "INSTALLER", "entry_points.txt", "top_level.txt")
_COPIED = "COPIED-BY-DLBOX"
_PIPS_RESOLVER = "pip._internal.resolution.resolvelib.factory"
_WAY_OUT = """
dlbox-venv: this environment keeps the host's own build of its framework. For another version, make a new environment,
which gets a build that runs on these cards:

    dlbox-venv {} NEW_FOLDER
"""


class Finder:
    def __init__(self, shared: str) -> None:
        self._shared = shared

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name == _PIPS_RESOLVER:
            _explain_refusals()
        if name not in _HELD and not (name.startswith("jax_cuda") and "." not in name):
            return None
        parts = name.split(".")
        spec = PathFinder.find_spec(name, [os.path.join(self._shared, *parts[:-1])])
        if spec and not spec.origin:
            # A package with no __init__.py would look along sys.path again.
            spec.submodule_search_locations = [os.path.join(self._shared, *parts)]
        is_hidden = os.path.exists(os.path.join(os.path.dirname(__file__), name, "__init__.py"))
        if spec and is_hidden and name in ("torch", "tensorflow", "jax"):
            print(f"dlbox-venv: the host's {name} is used, not the one that was installed over it.", file=sys.stderr)
        return spec


def _explain_refusals() -> None:
    """When pip gives up because of the constraints, have it end with the command that can do what was asked."""
    import atexit
    import logging
    import shlex

    def watch(record: logging.LogRecord) -> bool:
        is_conflict = any(words in record.getMessage() for words in ("(constraint)", "conflicting dependencies"))
        if is_conflict and "install" in sys.argv:
            asked = [
                word for word in sys.argv[sys.argv.index("install") + 1 :] if word[:1] != "-" or word in ("-r", "-e")
            ]
            atexit.unregister(print)
            atexit.register(print, _WAY_OUT.format(" ".join(map(shlex.quote, asked))), file=sys.stderr)
        return True

    logging.getLogger(_PIPS_RESOLVER).addFilter(watch)


def _copy_records(ours: str, shared: str) -> None:
    """pip and uv then see the shared packages as installed, and can remove no more than these copies."""
    import shutil

    def records(folder: str) -> set[str]:
        return {name for name in os.listdir(folder) if name.endswith(".dist-info")}

    theirs = records(shared)
    for name in records(ours) - theirs:
        if os.path.exists(f"{ours}/{name}/{_COPIED}"):
            shutil.rmtree(f"{ours}/{name}")
    present = {name.partition("-")[0].lower() for name in records(ours)}
    for name in (name for name in theirs if name.partition("-")[0].lower() not in present):
        # A record gets its name only when it is whole.
        os.makedirs(copy := f"{ours}/_dlbox_record", exist_ok=True)
        files = [file for file in _METADATA if os.path.exists(f"{shared}/{name}/{file}")]
        for file in files:
            shutil.copyfile(f"{shared}/{name}/{file}", f"{copy}/{file}")
        _write(f"{copy}/RECORD", "".join(f"{name}/{file},,\n" for file in (*files, _COPIED, "RECORD")))
        _write(f"{copy}/{_COPIED}", "")
        os.rename(copy, f"{ours}/{name}")


def _write(path: str, text: str) -> None:
    """Replace a file in one step, so that neither a reader nor a full disk ever meets half of it."""
    draft = f"{path}.{os.getpid()}~"
    with open(draft, "w", errors="surrogateescape") as file:
        file.write(text)
    if os.path.exists(path):
        os.chmod(draft, os.stat(path).st_mode)
    os.replace(draft, path)


def _follow(folder: str, shared: str) -> None:
    """Keep up with packages that the admin adds to the shared venv or removes, and with a move of this one."""
    ours, state = os.path.dirname(__file__), f"{os.stat(shared).st_mtime_ns} {folder!a}"
    with suppress(FileNotFoundError), open(f"{ours}/_dlbox_seen") as file:
        if file.read() == state:
            return
    import fcntl

    # The workers of a job all start at once. One of them does the work, and the others need not wait for it.
    with open(f"{ours}/_dlbox_lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _copy_records(ours, shared)
        _point_pip_at_constraints(folder)
        _write(f"{ours}/_dlbox_seen", state)


def _point_pip_at_constraints(folder: str) -> None:
    import re
    from pathlib import Path

    settings, constraints = Path(folder, "pip.conf"), Path(folder, "constraints.txt").as_uri()
    if settings.exists():
        old = settings.read_bytes().decode(errors="surrogateescape")
        new = re.sub(r"file://\S*/constraints.txt", constraints, old, count=1)
        if new != old:
            _write(str(settings.resolve()), new)


def stand_on(shared: str, lease: str) -> None:
    if os.path.isdir(shared):
        # This keeps `dlbox prune` from deleting the shared venv, even after the environment has been moved or copied.
        folder = os.path.abspath(os.path.join(__file__, "../../../.."))
        with suppress(OSError):
            os.symlink(folder, f"{lease}.{os.getuid()}.{zlib.crc32(os.fsencode(folder)):08x}")
        with suppress(OSError):
            if os.stat(folder).st_uid == os.geteuid():
                _follow(folder, shared)
        site.addsitedir(shared)
        sys.meta_path.insert(0, Finder(shared))
    else:
        print(f"dlbox-venv: this environment stands on {shared}, which this host does not have.", file=sys.stderr)

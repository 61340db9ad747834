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


class Finder:
    def __init__(self, shared: str) -> None:
        self._shared = shared

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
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


def stand_on(shared: str, lease: str) -> None:
    if os.path.isdir(shared):
        # This keeps `dlbox prune` from deleting the shared venv, even after the environment has been moved or copied.
        folder = os.path.abspath(os.path.join(__file__, "../../../.."))
        with suppress(OSError):
            os.symlink(folder, f"{lease}.{os.getuid()}.{zlib.crc32(os.fsencode(folder)):08x}")
        site.addsitedir(shared)
        sys.meta_path.insert(0, Finder(shared))
    else:
        print(f"dlbox-venv: this environment stands on {shared}, which this host does not have.", file=sys.stderr)

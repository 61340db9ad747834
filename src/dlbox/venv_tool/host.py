"""What dlbox has packed with this program for the host that it runs on."""

from __future__ import annotations

import json
import pkgutil
from typing import Any

TITLES = {"torch": "PyTorch", "tensorflow": "TensorFlow", "jax": "JAX"}


class Refusal(Exception):
    """The command cannot go on. The message gives the cause and the way out."""


def source_of(name: str) -> str:
    """The text of one of this package's files."""
    return (pkgutil.get_data("dlbox.venv_tool", name) or b"").decode()


def host_setting(name: str) -> Any:
    """One of "home" and "leases", which are folders, and "advice", the builds that work on this host's cards."""
    return json.loads(source_of("host.json"))[name]

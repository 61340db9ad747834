"""What dlbox has packed with this program for its host, and the few things that all its modules share."""

from __future__ import annotations

import json
import os
import pkgutil
from functools import lru_cache
from typing import Any

TITLES = {"torch": "PyTorch", "tensorflow": "TensorFlow", "jax": "JAX"}


class Refusal(Exception):
    """The command cannot go on. The message gives the cause and the way out."""


def source_of(name: str) -> str:
    """The text of one of this package's files."""
    return (pkgutil.get_data("dlbox.venv_tool", name) or b"").decode()


@lru_cache(maxsize=None)
def host_setting(name: str) -> Any:
    """A part of host.json. `dlbox.plan.wheels` says what the cards can run, and `dlbox.steps.user_command` the rest."""
    return json.loads(source_of("host.json"))[name]


def tool(name: str) -> str | None:
    """The path of dlbox's own uv or micromamba, if the host has it."""
    path: str = host_setting("tools")[name]
    return path if os.access(path, os.X_OK) else None


def required_tool(name: str) -> str:
    if path := tool(name):
        return path
    raise Refusal(f"That takes {name}, which this host does not have. Ask its admin to deploy again, and to read why.")


def say(text: str) -> None:
    print(text, flush=True)


def network() -> dict[str, str]:
    """The environment for uv and micromamba: the user's own, less whatever an active environment has put there."""
    stale = (
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "PYTHONPATH",
        "PYTHONHOME",
        "UV_CONSTRAINT",
        "UV_PYTHON",
        "UV_TORCH_BACKEND",
    )
    defaults = {"UV_HTTP_TIMEOUT": "300"}
    if os.path.exists(bundle := "/etc/ssl/certs/ca-certificates.crt"):
        defaults["SSL_CERT_FILE"] = bundle
    if (proxy := host_setting("proxy")) and "HTTPS_PROXY" not in os.environ:
        defaults.update(http_proxy=proxy, https_proxy=proxy)
    return {**defaults, **{name: value for name, value in os.environ.items() if name not in stale}, "NO_COLOR": "1"}

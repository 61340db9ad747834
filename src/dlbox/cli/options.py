"""The options that several commands have."""

import json
import os
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from dlbox.cli import completion

Command = TypeVar("Command", bound=Callable[..., None])

# The names are spelt out, since to load the catalog would slow --help.
FRAMEWORKS = {"torch": "PyTorch", "jax": "JAX", "tensorflow": "TensorFlow"}
_WANTED = "yes"

dry = click.option("--dry", "--dry-run", "dry", is_flag=True, help="Only show what would change.")
yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first. It is needed where there is no terminal.")
verbose = click.option("-v", "--verbose", is_flag=True, help="List every package and path in the preview.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")


def names(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    """Names that may have commas between them."""
    found = tuple(name for text in given for name in text.replace(",", " ").split())
    if given and not found:
        raise click.BadParameter("It names no host.")
    return found


def _data(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    found = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        try:
            parsed = json.loads(value.lower() if value.lower() in ("true", "false") else value)
        except ValueError:
            parsed = value
        found[key] = value if isinstance(parsed, float) else parsed  # 2.20 must not become 2.2
    return found


limit = click.option(
    "--limit",
    multiple=True,
    metavar="HOSTS",
    callback=names,
    shell_complete=completion.hosts,
    help="Only these hosts or groups, such as ws1,ws2 or 'ws*'.",
)
data = click.option(
    "--data",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_data,
    shell_complete=completion.settings,
    help="Override a setting for this run. Repeatable.",
)


def frameworks(command: Command) -> Command:
    """Give a command --torch, --jax and --tensorflow, each with or without a version."""
    for name, title in reversed(FRAMEWORKS.items()):
        words = f"{title}, optionally at a version."
        command = click.option(f"--{name}", is_flag=False, flag_value=_WANTED, metavar="[VERSION]", help=words)(command)
    return command


def take_frameworks(options: dict[str, Any]) -> tuple[dict[str, str], list[str]]:
    """
    Take --torch, --jax and --tensorflow out of a command's options. It gives the frameworks that are named, and any
    argument that was mistaken for a version, as in `--torch @local`.
    """
    named, arguments = {}, []
    for name in FRAMEWORKS:
        if (value := options.pop(name, None)) is None:
            continue
        is_like_one = re.fullmatch(r"(?i)\s*(v?\d[^,]*|yes|no|true|false|on|off|latest|)\s*", value)
        is_address = re.fullmatch(r"\d+(\.\d+){3}", value) or os.path.exists(value)
        is_setting = f"--{name}={value}" in sys.argv or (is_like_one and not is_address)
        named[name] = value if is_setting else _WANTED
        if not is_setting:
            arguments.append(value)
    return named, arguments


def framework_flags(named: dict[str, str]) -> list[str]:
    return [f"--{name}" if value == _WANTED else f"--{name}={value}" for name, value in named.items()]

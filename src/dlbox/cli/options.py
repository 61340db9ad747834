"""Options that every command over an inventory takes."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _data(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    data = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        try:
            parsed = json.loads(value.lower() if value.lower() in ("true", "false") else value)
        except ValueError:
            parsed = value
        data[key] = value if isinstance(parsed, float) else parsed  # 2.20 must not become 2.2
    return data


def _ask(context: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        context.meta["sudo_password"] = click.prompt("sudo password", hide_input=True, err=True)


def fleet_options(command: F) -> F:
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output."),
        click.option("--data", multiple=True, metavar="KEY=VALUE", callback=_data, help="Override inventory data."),
        click.option("--limit", multiple=True, help="Only these hosts or groups; * matches. Repeatable."),
        click.option(
            "--same-sudo-password",
            is_flag=True,
            expose_value=False,
            callback=_ask,
            help="Ask once for sudo's password.",
        ),
    ):
        command = option(command)
    return command

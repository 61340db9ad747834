"""`dlbox completion`, and the words that the shell is offered. A mistake in a lab's files only leaves it with none."""

import os
from contextlib import suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from dlbox.cli import lab
from dlbox.report.commands import INVENTORY


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """
    Print the script with which SHELL completes commands, options, hosts and settings.

    For bash, put `eval "$(dlbox completion bash)"` into ~/.bashrc, and for zsh the like into ~/.zshrc. For fish, put
    `dlbox completion fish | source` into its config.fish.
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(context.find_root().command, {}, "dlbox", "_DLBOX_COMPLETE").source())


def files(_context: click.Context, _parameter: click.Parameter, begun: str) -> list[CompletionItem]:
    return [CompletionItem("@local")] if begun.startswith("@") else [CompletionItem(begun, type="file")]


def hosts(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    """The hosts and groups of the inventory, after any that are listed already."""
    earlier, comma, last = begun.rpartition(",")
    inventory = context.params.get("inventory")
    if not (isinstance(inventory, str) and os.path.isfile(inventory)) or lab.is_playbook(inventory):
        # Nobody expects a key to run some stranger's file.
        if not ((folder := lab.find()) and lab.is_lab(folder) and lab.is_trusted(folder / INVENTORY)):
            return []
        os.chdir(folder)
        inventory = INVENTORY
    from dlbox.cli.fleet import load, names_in

    with suppress(click.ClickException):
        names = (name for name in names_in(load(inventory, {}, None)) if name not in earlier.split(","))
        return [earlier + comma + name for name in names if name.startswith(last)]
    return []


def settings(_context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    from dlbox.settings import PREFIX, Settings

    return [key for key in (f"{PREFIX}{name}=" for name in Settings.__annotations__) if key.startswith(begun)]

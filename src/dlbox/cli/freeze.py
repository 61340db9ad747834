"""`dlbox freeze`: each host's stack as exact settings."""

from pathlib import Path

import click

from dlbox.cli.files import replace_file
from dlbox.cli.runner import Runner, fleet_command, tell


@click.command()
@click.option("--write", is_flag=True, help="Write group_data/GROUP.py beside INVENTORY, for each group.")
@fleet_command
def freeze(runner: Runner, write: bool) -> None:
    """
    Print the exact settings with which a bare host gets the same stack. Changes no host.
    They cover the driver, the toolkit's release, cuDNN and the Python packages, with any that someone added to a shared
    venv. It warns of each version that has left its archive or its index.

    `--write` puts them at the end of `group_data/GROUP.py`, between two marks, where they outrank `all.py`. If the
    hosts of a group differ, nothing is written for it. Choose a model with `--limit`, whose stack is then written for
    the smallest group that it is in.

    In the JSON, a host has `settings`, `groups`, `warnings` and `error`.
    """
    fleet = runner.managed_fleet()
    from dlbox.commands.freeze import Frozen, by_group, difference, read, unread
    from dlbox.commands.freeze_file import block_for, with_block

    hosts = fleet.visit(read, lambda why: Frozen(error=why))
    for name, one in hosts.items():
        for line in filter(None, (one.error, *one.warnings)):
            tell(f"{name}: {runner.commands.completed(line, name)}")
    has_error, groups = any(one.error for one in hosts.values()), {}
    if write:
        groups = by_group(hosts, fleet.members)
    elif not runner.as_json and (with_stack := {name: one for name, one in hosts.items() if one.settings}):
        groups = {"the chosen hosts": with_stack}
    for group, members in groups.items():
        if differs := difference(members):
            tell(f"Nothing is written for {group}: {differs}. Choose a host with --limit.")
            has_error = True
        elif write:
            path = Path(fleet.inventory).parent / "group_data" / f"{group}.py"
            replace_file(path, with_block(path, block_for(members)), make_folder=True)
            if others := ", ".join(unread(hosts, fleet.members(group))):
                tell(f"The next deploy gives that stack to {others} too, as part of {group}.")
        else:
            click.echo(block_for(members), nl=False)
    runner.print_json({name: vars(one) for name, one in hosts.items()})
    runner.finish(has_error=has_error)

"""`dlbox freeze`: each host's stack as exact settings."""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli.files import replace_file
from dlbox.cli.options import fleet_options
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.engine.session import Session

_START, _END = "# From here to the end mark, written by `dlbox freeze`.", "# The end of what `dlbox freeze` wrote."


@dataclass
class _Frozen:
    settings: dict[str, Any] = field(default_factory=dict)
    groups: tuple[str, ...] = ()
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


@click.command()
@click.argument("inventory")
@click.option("--write", is_flag=True, help="Write group_data/GROUP.py beside INVENTORY, for each group.")
@fleet_options
def freeze(inventory: str, write: bool, limit: tuple[str, ...], data: dict[str, Any], as_json: bool) -> None:
    """Print the exact settings with which a bare host gets the same stack. Changes no host."""
    from dlbox.cli.fleet import Fleet

    fleet = Fleet(inventory, limit, data)
    hosts = fleet.visit(_freeze, lambda why: _Frozen(error=why))
    groups: dict[str, dict[str, _Frozen]] = {}

    def unread(group: str) -> list[str]:
        return [name for name in fleet.members(group) if name not in hosts or hosts[name].error]

    for name, one in hosts.items():
        for line in filter(None, (one.error, *one.warnings)):
            click.echo(printable(f"{name}: {line}"), err=True)
        # A model stands for its closest group alone, since a wider one may have other hardware.
        closest = min(reversed(one.groups), key=lambda group: len(fleet.members(group)), default=None)
        written = [group for group in one.groups if group == closest or not unread(group)]
        for group in (written if write else ["the chosen hosts"]) if one.settings else ():
            groups.setdefault(group, {})[name] = one
    failed = any(one.error for one in hosts.values())
    for group, members in groups.items() if write or not as_json else ():
        if difference := _difference(members):
            click.echo(
                printable(f"Nothing is written for {group}: {difference}. Choose a host with --limit."), err=True
            )
            failed = True
        elif write:
            _write(Path(inventory).parent / "group_data" / f"{group}.py", _text(members))
            if others := ", ".join(unread(group)):
                click.echo(
                    printable(f"The next deploy gives that stack to {others} too, as part of {group}."), err=True
                )
        else:
            click.echo(_text(members), nl=False)
    if as_json:
        click.echo(json.dumps({"format": 1, "hosts": {name: vars(one) for name, one in hosts.items()}}, indent=2))
    sys.exit(failed * 1)


def _freeze(session: "Session") -> _Frozen:
    from dlbox.engine.pinning import unavailable
    from dlbox.plan.pinning import exact

    if not (stack := session.stack()):
        return _Frozen()
    return _Frozen(exact(session.machine, stack), session.connection.groups, list(unavailable(session, stack)))


def _difference(members: dict[str, _Frozen]) -> str | None:
    (first, model), *others = members.items()
    for name, one in others:
        if keys := [
            key for key in {**model.settings, **one.settings} if model.settings.get(key) != one.settings.get(key)
        ]:
            return f"{first} and {name} differ in {', '.join(keys)}"
    return None


def _text(members: dict[str, _Frozen]) -> str:
    one = next(iter(members.values()))
    comments = (
        f"# {' '.join(printable(line).split())}" for line in (f"The stack of {', '.join(members)}.", *one.warnings)
    )
    values = (f"{key} = {_python(value)}" for key, value in one.settings.items())
    return "\n".join((_START, *comments, *values, _END, ""))


def _python(value: object) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, indent=4 if isinstance(value, dict) else None)


def _write(path: Path, block: str) -> None:
    """Whatever else the file holds stays, and the block comes last, so that it counts."""
    before = path.read_bytes() if path.is_file() else b""
    marks = re.findall(f"{re.escape(_START)}|{re.escape(_END)}".encode(), before)
    if marks not in ([], [_START.encode(), _END.encode()]):
        raise click.ClickException(f"The two marks in {path} are not a pair, so it is kept. Remove the old block.")
    kept = re.sub(f"(?s){re.escape(_START)}.*?{re.escape(_END)}\r?\n?".encode(), b"", before)
    replace_file(path, kept + b"\n" * (kept[-1:] not in (b"", b"\n")) + block.encode(), make_folder=True)

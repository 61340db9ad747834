"""`dlbox init`: write an inventory and the playbooks, for use outside the checkout."""

import json
import re
import shlex
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli import options
from dlbox.cli.lab import STARTER
from dlbox.report.commands import INVENTORY
from dlbox.text import has_secret, printable

if TYPE_CHECKING:
    from dlbox.cli.conversion import Conversion

_NAMES = (INVENTORY, "config.py", "deploys/*.py", "facts/*.py", "benchmarks/verify.py", "examples/**/*.py")
_SHARED = "group_data/all.py"
_HOSTS = """\"\"\"
The lab's hosts, by the names that ssh knows them by. Each list is a group, whose settings go into group_data/GROUP.py.
A host can have settings of its own: ("ws4", {{"dlbox_cuda": "12.8"}})
\"\"\"

workstations = {}
"""
_NEXT = """
Next:
  cd {directory}{first}
  dlbox plan       shows what each host would get, and why
  dlbox deploy     lists the changes, asks, and makes them
Your choices go into group_data/all.py, and none is required. `dlbox deploy site.py` adds your users as well."""


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path), required=False)
@click.option("--hosts", multiple=True, metavar="HOSTS", callback=options.names, help="Your hosts, such as ws1,ws2.")
@click.option(
    "--from", "ansible", type=click.Path(exists=True, path_type=Path), help="Convert this inventory of Ansible's."
)
@options.frameworks
@options.as_json
def init(directory: Path | None, hosts: tuple[str, ...], ansible: Path | None, as_json: bool, **flags: Any) -> None:
    """
    Make a lab's folder, with an inventory, its settings and the playbooks. Files that exist are kept.

    If you name frameworks, the hosts get only those. Otherwise they get TensorFlow.
    \f
    `--from` needs Ansible's own `ansible-inventory`, and takes whatever that reads, up to 10,000 hosts. It carries over
    groups, addresses, ports, users, keys, `ansible_become` and any `dlbox_*` variable, so that each host has the values
    that Ansible gives it. It names what it leaves out: passwords, templates, SSH options, which belong in
    `~/.ssh/config`, all other variables, and hosts that are not reached over SSH.

    The JSON has `format` (1) and the lists `wrote`, `kept`, `left_out` and `to_mend`.
    """
    frameworks, stray = options.take_frameworks(flags)
    folders = [*map(Path, stray), *filter(None, [directory])]
    if len(folders) != 1:
        raise click.UsageError("Name one folder, as in `dlbox init lab`. Put commas between the names of hosts.")
    if hosts and ansible:
        raise click.UsageError("Give either --hosts or --from.")
    directory, converted = folders[0], _convert(ansible) if ansible else None
    sources = sorted(path for pattern in _NAMES for path in STARTER.glob(pattern))
    files = {str(path.relative_to(STARTER)).removeprefix("examples/"): path.read_text("utf-8") for path in sources}

    own = {}
    if converted or hosts:
        own[INVENTORY] = converted.inventory if converted else _HOSTS.format(json.dumps(list(dict.fromkeys(hosts))))
    if shared := (converted.shared if converted else {}) | _framework_settings(frameworks):
        own[_SHARED] = _with_settings(files[_SHARED], shared)
    for name, text in own.items():
        if (path := directory / name).exists() and path.read_bytes() != text.encode():
            raise click.UsageError(
                f"{path} exists already, and is kept. Edit it, move it away, or choose another folder."
            )

    is_source_private = bool(ansible and not ansible.stat().st_mode & stat.S_IROTH)
    outcome: dict[str, list[str]] = {"wrote": [], "kept": []}
    for name, text in (files | own).items():
        is_private = name in own and (is_source_private or has_secret(text.removeprefix(files[name])))
        outcome["wrote" if _write_new(directory / name, text, is_private=is_private) else "kept"].append(
            str(directory / name)
        )
    outcome["to_mend"] = converted.bad_settings() if converted else []
    outcome["left_out"] = list(converted.left_out) if converted else []
    _tell(
        directory, outcome, has_hosts=INVENTORY in own or str(directory / INVENTORY) in outcome["kept"], as_json=as_json
    )


def _convert(path: Path) -> "Conversion":
    from dlbox.cli.ansible import Inventory, NotAnInventory
    from dlbox.cli.conversion import Conversion

    try:
        return Conversion(Inventory(path), path.name)
    except (NotAnInventory, OSError) as error:
        raise click.BadParameter(printable(f"{path} cannot be converted: {error}."), param_hint="--from") from None


def _framework_settings(named: Mapping[str, str]) -> dict[str, object]:
    from dlbox import settings

    try:
        values = {name: settings.value(name, given) for name, given in named.items()}
    except settings.SettingsError as error:
        raise click.UsageError(str(error)) from None
    others = {"tensorflow": False} if any(values.values()) else {}
    return {settings.PREFIX + name: value for name, value in (others | values).items()}


def _with_settings(text: str, values: Mapping[str, object]) -> str:
    """The text with these settings, each in the place of its example, or else at the end."""
    for key, value in values.items():
        line = f"{key} = {value!r}"
        before, *after = re.split(rf"(?m)^# {key} = .*$", text, maxsplit=1)
        text = f"{before}{line}{after[0]}" if after else f"{text}\n{line}\n"
    return text


def _write_new(path: Path, text: str, *, is_private: bool) -> bool:
    """Write a file unless there is one, and give whether it did."""
    if path.exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600 if is_private else 0o666)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from None
    return True


def _tell(directory: Path, outcome: Mapping[str, list[str]], *, has_hosts: bool, as_json: bool) -> None:
    lines = [f"wrote {path}" for path in outcome["wrote"] if outcome["kept"]]
    lines += [f"kept  {path}" for path in outcome["kept"]] or [
        f"wrote an inventory, settings and playbooks in {directory}"
    ]
    lines += [
        *(f"left out {line}" for line in outcome["left_out"]),
        *(f"to mend: {line}" for line in outcome["to_mend"]),
    ]
    first = "" if has_hosts else f"           and list your hosts in {INVENTORY}"
    lines.append(_NEXT.format(directory=shlex.quote(str(directory)), first=first))
    click.echo(printable("\n".join(lines)), err=as_json)
    if as_json:
        click.echo(json.dumps({"format": 1, **outcome}, indent=2))

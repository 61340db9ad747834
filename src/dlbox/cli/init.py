"""`dlbox init`: write an inventory and the playbooks, for use outside the checkout."""

import json
import shlex
from pathlib import Path

import click

from dlbox.text import printable

_PACKAGE = Path(__file__).parent.parent
_NAMES = ("inventory.py", "deploys/*.py", "facts/*.py", "benchmarks/verify.py", "examples/**/*.py")
_NEXT = """
Next, in {directory}:
  1. {first}
  2. Make your choices in group_data/all.py. None is required.
  3. dlbox plan inventory.py                          shows what each host would get, and why
  4. pyinfra inventory.py deploys/dl_box.py --dry     lists every change
  5. pyinfra inventory.py deploys/dl_box.py           makes them; site.py does the same, and adds your users"""


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--from",
    "ansible",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Convert this inventory of Ansible's, in INI or YAML.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
def init(directory: Path, ansible: Path | None, as_json: bool) -> None:
    """Write inventory.py, group_data/, site.py and the playbooks into DIRECTORY. Files that exist are kept."""
    # A wheel carries copies of the checkout's own files. An editable install uses the originals.
    origin = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent.parent
    sources = sorted(path for pattern in _NAMES for path in origin.glob(pattern))
    files = {directory / str(path.relative_to(origin)).removeprefix("examples/"): path.read_bytes() for path in sources}
    outcome: dict[str, list[str]] = {"wrote": [], "kept": [], "left_out": []}
    if ansible:
        inventory = directory / "inventory.py"
        converted, outcome["left_out"] = _convert(ansible)
        if inventory.exists() and inventory.read_bytes() != converted:
            raise click.UsageError(f"{inventory} exists already, and is kept. Move it away, or choose another folder.")
        files[inventory] = converted
    for target, content in files.items():
        outcome[word := "kept" if target.exists() else "wrote"].append(str(target))
        try:
            if word == "wrote":
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
        except OSError as error:
            raise click.ClickException(f"Cannot write {target}: {error.strerror}.") from None
        click.echo(f"{word:5} {target}", err=as_json)
    for line in outcome["left_out"]:
        click.echo(printable(f"left out {line}"), err=as_json)
    first = "Check the hosts in inventory.py." if ansible else "List your hosts in inventory.py."
    click.echo(_NEXT.format(directory=shlex.quote(str(directory)), first=first), err=as_json)
    if as_json:
        click.echo(json.dumps({"format": 1, **outcome}, indent=2))


def _convert(path: Path) -> tuple[bytes, list[str]]:
    from dlbox.cli.ansible import Inventory, NotAnInventory

    try:
        inventory = Inventory(path)
        return inventory.as_python(path.name).encode(), list(inventory.left_out)
    except (NotAnInventory, OSError, RecursionError) as error:
        raise click.BadParameter(printable(f"{path} cannot be converted: {error}."), param_hint="--from") from None

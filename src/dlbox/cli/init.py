"""`dlbox init`: write an inventory and the playbooks, for use outside the checkout."""

import json
import shlex
import stat
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dlbox.text import has_secret, printable

if TYPE_CHECKING:
    from dlbox.cli.conversion import Conversion

_PACKAGE = Path(__file__).parent.parent
_NAMES = ("inventory.py", "config.py", "deploys/*.py", "facts/*.py", "benchmarks/verify.py", "examples/**/*.py")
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
    """Write an inventory, its settings and the playbooks into DIRECTORY. Files that exist are kept."""
    # A wheel carries copies of the checkout's own files. An editable install uses the originals.
    origin = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent.parent
    sources = sorted(path for pattern in _NAMES for path in origin.glob(pattern))
    files = {directory / str(path.relative_to(origin)).removeprefix("examples/"): path.read_bytes() for path in sources}
    outcome: dict[str, list[str]] = {"wrote": [], "kept": [], "left_out": []}
    private: set[Path] = set()
    if ansible:
        converted, shared = _convert(ansible), directory / "group_data/all.py"
        outcome["left_out"], own = list(converted.left_out), {directory / "inventory.py": converted.inventory.encode()}
        if converted.shared:
            own[shared] = files[shared] + f"\n# From Ansible's group all.\n{converted.shared}".encode()
        for path, content in own.items():
            if path.exists() and path.read_bytes() != content:
                raise click.UsageError(f"{path} exists already, and is kept. Move it away, or choose another folder.")
        files |= own
        is_source_private = not ansible.stat().st_mode & stat.S_IROTH
        private = {path for path, text in own.items() if is_source_private or has_secret(text.decode())}
    for target, content in files.items():
        outcome[word := "kept" if target.exists() else "wrote"].append(str(target))
        try:
            if word == "wrote":
                target.parent.mkdir(parents=True, exist_ok=True)
                target.touch(0o600 if target in private else 0o666)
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


def _convert(path: Path) -> "Conversion":
    from dlbox.cli.ansible import Inventory, NotAnInventory
    from dlbox.cli.conversion import Conversion

    try:
        return Conversion(Inventory(path), path.name)
    except (NotAnInventory, OSError, RecursionError) as error:
        raise click.BadParameter(printable(f"{path} cannot be converted: {error}."), param_hint="--from") from None

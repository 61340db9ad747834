"""A lab's folder: where it is, and the files that `dlbox init` starts it with."""

import ast
import os
from pathlib import Path

import click

from dlbox.report.commands import INVENTORY
from dlbox.text import decode_saved

PLAYBOOK = "deploys/dl_box.py"
_PACKAGE = Path(__file__).parent.parent
# A wheel carries copies of the checkout's own files. An editable install uses the originals.
STARTER = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent.parent
_ONLY_IN_PLAYBOOKS = ("dlbox.deploys", "dlbox.project", "pyinfra.operations")


def is_lab(folder: Path) -> bool:
    """Whether a folder is a lab's. Another user's counts only from inside, since its inventory is code to run."""
    inventory = folder / INVENTORY
    if not (os.path.isfile(inventory) and (os.path.isfile(folder / PLAYBOOK) or os.path.isdir(folder / "group_data"))):
        return False
    return folder == Path.cwd() or is_trusted(inventory)


def is_trusted(file: Path) -> bool:
    return file.stat().st_uid in (0, os.getuid(), int(os.environ.get("SUDO_UID", 0)))


def find() -> Path | None:
    """The present folder if it has an inventory, or else the nearest lab's folder above it."""
    return Path.cwd() if Path(INVENTORY).is_file() else next(filter(is_lab, Path.cwd().parents), None)


def require() -> Path:
    if folder := find():
        return folder
    raise click.UsageError(
        f"There is no {INVENTORY} in this folder or above it. Go to your lab's folder, make one with `dlbox init lab`, "
        "or name the hosts after the command: @local is this machine."
    )


def is_playbook(name: str) -> bool:
    """Whether a file is a playbook and not an inventory, by what it imports."""
    if not (name.endswith(".py") and Path(name).is_file()):
        return False
    try:
        nodes = list(ast.walk(ast.parse(decode_saved(Path(name).read_bytes()))))
    except (OSError, SyntaxError, ValueError):  # whoever loads it names the mistake
        return False
    modules = [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
    modules += [f"{node.module}.{one.name}" for node in nodes if isinstance(node, ast.ImportFrom) for one in node.names]
    return any(module.startswith(_ONLY_IN_PLAYBOOKS) for module in modules)


def playbook_named(name: str) -> str | None:
    """The path of the lab's playbook of that name, for someone who is in a folder below."""
    folder = None if os.path.exists(name) else find()
    return os.path.relpath(folder / name) if folder and is_playbook(str(folder / name)) else None

"""Read an inventory of Ansible's, through Ansible's own `ansible-inventory`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dlbox.text import decode, decode_saved, without_secrets

_PROGRAM = "ansible-inventory"
_MOST_HOSTS = 10_000
_PATIENCE_SECONDS = 120
# Without the first, Ansible takes a file that it cannot parse for an empty one.
_ENVIRONMENT = {
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "ANSIBLE_NOCOLOR": "true",
    "PYTHONWARNINGS": "ignore",
}


class NotAnInventory(Exception):
    pass


class Inventory:
    """What Ansible makes of an inventory: each host's values, and where they were written."""

    def __init__(self, path: Path) -> None:
        with _readable(path) as source:
            effective, self._as_written = _listing(source), _listing(source, "--export")
        self._values = effective["_meta"]["hostvars"]
        self.hosts = list(dict.fromkeys(self._members("all")))
        if not self.hosts:
            raise NotAnInventory("it lists no host")
        if len(self.hosts) > _MOST_HOSTS:
            raise NotAnInventory(f"it has more than {_MOST_HOSTS} hosts")

    @property
    def groups(self) -> dict[str, list[str]]:
        """Each group's hosts. A child comes after its parent, so that its values win."""
        depths = dict(sorted(self._below("all", 0), key=lambda pair: pair[1]))
        names = sorted(depths, key=lambda name: (depths[name], name))
        members = {name: list(dict.fromkeys(self._members(name))) for name in names}
        return {name: hosts for name, hosts in members.items() if hosts or name != "ungrouped"}

    def of_group(self, name: str) -> dict[str, Any]:
        return dict(self._as_written.get(name, {}).get("vars", {}))

    def of_host(self, name: str) -> dict[str, Any]:
        """The values that are written for this very host."""
        return dict(self._as_written["_meta"]["hostvars"].get(name, {}))

    def values(self, host: str) -> dict[str, Any]:
        """The values that the host ends up with, by Ansible's precedence."""
        return dict(self._values.get(host, {}))

    def _below(self, name: str, depth: int) -> Iterator[tuple[str, int]]:
        for child in self._as_written.get(name, {}).get("children", ()):
            yield from ((child, depth), *self._below(child, depth + 1))

    def _members(self, name: str) -> Iterator[str]:
        group = self._as_written.get(name, {})
        yield from group.get("hosts", ())
        for child in group.get("children", ()):
            yield from self._members(child)


@contextmanager
def _readable(path: Path) -> Iterator[Path]:
    """The file, or a copy in plain UTF-8 if an editor of Windows has saved it in a way that Ansible does not read."""
    content = path.read_bytes() if path.is_file() else b""
    text = decode_saved(content)
    if any(int(last) - int(first) > _MOST_HOSTS for first, last in re.findall(r"\[(\d{1,30}):(\d{1,30})\]", text)):
        raise NotAnInventory(f"it has more than {_MOST_HOSTS} hosts")
    if json.detect_encoding(content) == "utf-8":
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in ("group_vars", "host_vars"):
            Path(folder, name).symlink_to(path.absolute().with_name(name))
        Path(folder, path.name).write_text(text, encoding="utf-8")
        yield Path(folder, path.name)


def _listing(source: Path, *flags: str) -> dict[str, Any]:
    program = shutil.which(_PROGRAM) or shutil.which(_PROGRAM, path=os.path.dirname(sys.executable))
    if not program:
        raise NotAnInventory(
            f"Ansible's own {_PROGRAM} reads it, and that is not installed. "
            "Get it with `sudo apt install ansible-core` or `pipx install ansible-core`"
        )
    command = [program, "--inventory", str(source.absolute()), "--list", *flags]
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, env=os.environ | _ENVIRONMENT, timeout=_PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise NotAnInventory(f"{_PROGRAM} has not finished in {_PATIENCE_SECONDS} seconds") from None
    if done.returncode:
        raise NotAnInventory(_complaint(decode(done.stderr)))
    return dict(json.loads(done.stdout, object_hook=lambda one: one.get("__ansible_unsafe", one)))


def _complaint(said: str) -> str:
    """Ansible's warnings and errors alone, since the lines that it quotes from a file may hold secrets."""
    lines = re.findall(r"(?m)^(?:\[WARNING\]:|\[ERROR\]:|ERROR!) *(.+(?:\n.+)*)", said)
    words = " ".join(without_secrets(" ".join(line.split("\nOrigin:")[0].split())) for line in lines) or "nothing"
    hint = ". Name the vault's password file in ANSIBLE_VAULT_PASSWORD_FILE" if "vault" in words else ""
    return f"{_PROGRAM} says: {words.rstrip('.')}{hint}"

"""Write an inventory of Ansible's as pyinfra's."""

import keyword
import re
from collections.abc import Iterator, Mapping
from typing import Any

from dlbox.cli.ansible import Inventory

_KEYS = {
    **{
        f"ansible_{old}{name}": new
        for old in ("", "ssh_")
        for name, new in (
            ("host", "ssh_hostname"),
            ("port", "ssh_port"),
            ("user", "ssh_user"),
            ("private_key_file", "ssh_key"),
        )
    },
    "ansible_become": "_sudo",
}
_CONNECTION = "ansible_connection"
_HEAD = """# Converted from {!r}. List a new host in each group that it belongs to.
# A later group's settings outrank an earlier one's, and group_data/GROUP.py outranks those given here for that group.

"""


class Conversion:
    def __init__(self, inventory: Inventory, origin: str) -> None:
        # What could not be carried over, each with its cause. Values are never repeated: they may be secrets.
        self.left_out = dict.fromkeys(f"{path}, which is encrypted" for path in inventory.encrypted)
        self._inventory, self._taken = inventory, {"all"}
        self._names = dict(self._reachable())
        self._introduced: set[str] = set()
        self.inventory = _HEAD.format(origin) + "".join(self._group(*pair) for pair in inventory.ranked.items())
        # A list named "all" would hide any host that is added to a group later.
        shared = self._converted(inventory.variables_of("all"))
        self.shared = "".join(f"{key} = {value!r}\n" for key, value in shared)

    def _reachable(self) -> Iterator[tuple[str, str]]:
        has_local = False
        for host in self._inventory.hosts:
            way = str(self._inventory.value(host, _CONNECTION) or "ssh").rpartition(".")[2]
            if way in ("ssh", "smart", "paramiko", "paramiko_ssh"):
                yield host, host
            elif way == "local" and not has_local:
                has_local = True
                yield host, "@local"
            else:
                why = "another name for this machine" if way == "local" else "not reached over SSH"
                self.left_out[f"the host {host}, which is {why}"] = None

    def _group(self, name: str, members: list[str]) -> str:
        entries = "".join(f"    {self._entry(host)!r},\n" for host in members if host in self._names)
        hosts, data = f"[\n{entries}]", dict(self._converted(self._inventory.variables_of(name)))
        return f"{self._identifier(name)} = {f'({hosts}, {data!r})' if data else hosts}\n"

    def _entry(self, host: str) -> object:
        """A host's own data stands where it is first named."""
        data = {} if host in self._introduced else dict(self._converted(self._inventory.hosts[host]))
        self._introduced.add(host)
        return (self._names[host], data) if data else self._names[host]

    def _identifier(self, group: str) -> str:
        name = re.sub(r"\W", "_", group, flags=re.ASCII)
        while name in self._taken or keyword.iskeyword(name) or not name[0].isalpha():
            name = f"group_{name}"
        self._taken.add(name)
        if name != group:
            self.left_out[f"the name {group}, which Python does not allow; that group is now {name}"] = None
        return name

    def _converted(self, variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in variables.items():
            new = _KEYS.get(key, key if re.fullmatch(r"dlbox_\w+", str(key), re.ASCII) else None)
            if key == _CONNECTION:
                continue
            if new is None:
                self.left_out[f"{key}, {_why(str(key))}"] = None
            elif value is None or "{{" in str(value):
                self.left_out[f"{key}, whose value is empty, encrypted or a template"] = None
            elif new == "_sudo":
                yield new, str(value).lower() in ("true", "yes", "on", "1")
            else:
                yield new, int(value) if new == "ssh_port" and str(value).isdecimal() else value


def _why(key: str) -> str:
    if "pass" in key:
        return "since no password is written to a file; use an SSH key, and --same-sudo-password"
    return "which belongs in ~/.ssh/config" if re.match("ansible_ssh_.*args", key) else "which dlbox has no use for"

"""Write an inventory of Ansible's as pyinfra's."""

import keyword
import re
from collections.abc import Iterator, Mapping
from typing import Any

from dlbox import settings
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
    """
    Each value stays on the group or the host that had it. Where Ansible's precedence gives a host another value than
    pyinfra's would, that host gets it as its own.
    """

    def __init__(self, inventory: Inventory, origin: str) -> None:
        # What could not be carried over, each with its cause. Values are never repeated: they may be secrets.
        self.left_out: dict[str, None] = {}
        self._inventory, self._taken = inventory, {"all"}
        self._names = dict(self._reachable())
        self._introduced: set[str] = set()
        # A list named "all" would hide any host that is added to a group later, so its values go into a file.
        self.shared = self._converted(inventory.of_group("all"))
        self._groups = {
            name: (hosts, self._converted(inventory.of_group(name))) for name, hosts in inventory.groups.items()
        }
        self.inventory = _HEAD.format(origin) + "".join(map(self._group, self._groups))

    def bad_settings(self) -> list[str]:
        """What a deploy would refuse, such as a 2.20 that Ansible has read as a number."""
        problems: dict[str, None] = {}
        for host in self._names:
            try:
                settings.load(self._converted(self._inventory.values(host)))
            except settings.SettingsError as error:
                problems[str(error)] = None
        return list(problems)

    def _reachable(self) -> Iterator[tuple[str, str]]:
        has_local = False
        for host in self._inventory.hosts:
            way = str(self._inventory.values(host).get(_CONNECTION) or "ssh").rpartition(".")[2]
            if way in ("ssh", "smart", "paramiko", "paramiko_ssh"):
                yield host, host
            elif way == "local" and not has_local:
                has_local = True
                yield host, settings.LOCAL
            else:
                why = "another name for this machine" if way == "local" else "not reached over SSH"
                self.left_out[f"the host {host}, which is {why}"] = None

    def _group(self, name: str) -> str:
        members, data = self._groups[name]
        entries = "".join(f"    {self._entry(host)!r},\n" for host in members if host in self._names)
        hosts = f"[\n{entries}]"
        return f"{self._identifier(name)} = {f'({hosts}, {data!r})' if data else hosts}\n"

    def _entry(self, host: str) -> object:
        """A host's own data stands where it is first named."""
        data = {} if host in self._introduced else self._own_data(host)
        self._introduced.add(host)
        return (self._names[host], data) if data else self._names[host]

    def _own_data(self, host: str) -> dict[str, Any]:
        inherited = dict(self.shared)
        for members, data in self._groups.values():
            inherited |= data if host in members else {}
        written, wanted = self._converted(self._inventory.of_host(host)), self._converted(self._inventory.values(host))
        # None unsets a group's value, where the host's own could not be carried over.
        values = {key: wanted.get(key) for key in {**wanted, **inherited}}
        return {key: value for key, value in values.items() if key in written or value != inherited.get(key)}

    def _identifier(self, group: str) -> str:
        name = re.sub(r"\W", "_", group, flags=re.ASCII)
        while name in self._taken or keyword.iskeyword(name) or not name[0].isalpha():
            name = f"group_{name}"
        self._taken.add(name)
        if name != group:
            self.left_out[f"the name {group}, which Python does not allow; that group is now {name}"] = None
        return name

    def _converted(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for key, value in variables.items():
            new = _KEYS.get(key, key if re.fullmatch(r"dlbox_\w+", key, re.ASCII) else None)
            if key in (_CONNECTION, "ansible_group_priority"):
                continue
            if new is None:
                self.left_out[f"{key}, {_why(key)}"] = None
            elif value is None or re.search(r"\{[{%]|__ansible_vault", str(value)):
                self.left_out[f"{key}, whose value is empty, encrypted or a template"] = None
            elif new == "_sudo":
                data[new] = str(value).lower() in ("true", "yes", "on", "1")
            else:
                data[new] = int(value) if new == "ssh_port" and str(value).isdecimal() else value
        return data


def _why(key: str) -> str:
    if "pass" in key:
        return "since no password is written to a file; use an SSH key, and dlbox asks for sudo's"
    return "which belongs in ~/.ssh/config" if re.match("ansible_ssh_.*args", key) else "which dlbox has no use for"

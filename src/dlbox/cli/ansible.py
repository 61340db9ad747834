"""Turn an inventory of Ansible's, in INI or YAML, into one of pyinfra's."""

import ast
import keyword
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dlbox.text import decode

_MOST_HOSTS = 10_000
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


class NotAnInventory(Exception):
    pass


@dataclass
class _Group:
    hosts: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)


class Inventory:
    def __init__(self, path: Path) -> None:
        self._groups: dict[str, _Group] = {"all": _Group()}
        self._hosts: dict[str, dict[str, Any]] = {}
        # What could not be carried over, each with its cause. Values are never repeated: they may be secrets.
        self.left_out: dict[str, None] = {}
        text = decode(path.read_bytes())
        if path.suffix.lower() in (".yml", ".yaml", ".json") or re.match(r"(\s*#.*\n|\s*\n)*(---|[\w-]+:\s*\n)", text):
            for name, body in _mapping(_yaml(text, path), "the file").items():
                self._read_group(str(name), body)
        else:
            self._read_ini(text)
        if not self._hosts:
            raise NotAnInventory("it lists no host")
        for name, group in self._groups.items():
            group.variables |= self._files(path.parent / "group_vars", name)
        for name, variables in self._hosts.items():
            variables |= self._files(path.parent / "host_vars", name)

    def _group(self, name: str) -> _Group:
        return self._groups.setdefault(name, _Group())

    def _add(self, group: str, pattern: str, variables: Mapping[str, Any]) -> None:
        if found := re.fullmatch(r"((?:[^:\[]|\[[^]]*\])+):(\d+)", pattern):
            pattern, variables = found[1], {"ansible_port": int(found[2]), **variables}
        for name in _expand(pattern):
            self._group(group).hosts.append(name)
            self._hosts.setdefault(name, {}).update(variables)
            if len(self._hosts) > _MOST_HOSTS:
                raise NotAnInventory(f"it has more than {_MOST_HOSTS} hosts")

    def _read_ini(self, text: str) -> None:
        group, kind = "all", None
        for number, line in enumerate(map(str.strip, text.split("\n")), 1):
            try:
                if not line or line[0] in "#;":
                    continue
                if section := re.fullmatch(r"\[([^:\]\s]+)(?::(vars|children))?\]\s*([#;].*)?", line):
                    group, kind = section[1], section[2]
                    self._group(group)
                elif kind == "vars":
                    key, value = line.split("=", 1)
                    self._group(group).variables[key.strip()] = _literal(re.sub(r"\s+[#;].*", "", value).strip())
                elif kind == "children":
                    self._group(group).children.append(line.split()[0])
                else:
                    pattern, *pairs = shlex.split(re.sub(r"\s;.*", "", line), comments=True)
                    self._add(
                        group, pattern, {key: _literal(one) for key, one in (pair.split("=", 1) for pair in pairs)}
                    )
            except ValueError:
                raise NotAnInventory(f"line {number} is not a section, a host or a variable") from None

    def _read_group(self, name: str, body: Any) -> None:
        parts, group = _mapping(body, name), self._group(name)
        group.variables |= _mapping(parts.get("vars"), f"the vars of {name}")
        for pattern, variables in _mapping(parts.get("hosts"), f"the hosts of {name}").items():
            self._add(name, str(pattern), _mapping(variables, str(pattern)))
        for child, child_body in _mapping(parts.get("children"), f"the children of {name}").items():
            group.children.append(str(child))
            self._read_group(str(child), child_body)

    def _files(self, folder: Path, name: str) -> dict[str, Any]:
        variables: dict[str, Any] = {}
        named = [folder / f"{name}{suffix}" for suffix in ("", ".yml", ".yaml")]
        for path in filter(Path.is_file, [*named, *sorted((folder / name).glob("*"))]):
            if (text := decode(path.read_bytes())).startswith("$ANSIBLE_VAULT"):
                self.left_out[f"{path}, which is encrypted"] = None
            else:
                variables |= _mapping(_yaml(text, path), str(path))
        return variables

    def _members(self, name: str, above: tuple[str, ...] = ()) -> Iterator[tuple[str, str, int]]:
        """Each host under a group, with every group on its way there and that group's depth."""
        if name in above:
            raise NotAnInventory(f"the group {name} is its own descendant")
        group = self._groups.get(name, _Group())
        below = [row for child in group.children for row in self._members(child, (*above, name))]
        yield from below
        yield from ((host, name, len(above)) for host in dict.fromkeys([*group.hosts, *(row[0] for row in below)]))

    def as_python(self, origin: str) -> str:
        """Each host gets its groups' variables itself, since pyinfra does not rank a child above its parent."""
        rows = sorted(
            {row for name in self._groups if name != "all" for row in self._members(name)}, key=lambda row: row[::-1]
        )
        names, entries = {}, []
        for host, own in self._hosts.items():
            variables = dict(self._groups["all"].variables)
            for group in (group for member, group, _ in rows if member == host):
                variables |= self._groups.get(group, _Group()).variables
            variables |= own
            names[host] = "@local" if variables.pop("ansible_connection", "ssh") == "local" else host
            data = dict(self._converted(variables))
            entries.append(f"    {(names[host], data) if data else names[host]!r},\n")
        text = f"# Converted from {origin!r}. Settings for a whole group go in group_data/.\n\n"
        text += f"all = [\n{''.join(entries)}]\n"
        taken = {"all"}
        for group in (name for name in self._groups if name not in ("all", "ungrouped")):
            members = {member for member, name, _ in rows if name == group}
            identifier = re.sub(r"\W", "_", group, flags=re.ASCII)
            while identifier in taken or keyword.iskeyword(identifier) or not identifier[0].isalpha():
                identifier = f"group_{identifier}"
            taken.add(identifier)
            if identifier != group:
                self.left_out[f"the name {group}, which Python does not allow; that group is now {identifier}"] = None
            text += f"{identifier} = {[names[host] for host in self._hosts if host in members]!r}\n"
        return text

    def _converted(self, variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in variables.items():
            new = _KEYS.get(key, key if str(key).startswith("dlbox_") else None)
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


def _expand(pattern: str) -> Iterator[str]:
    """ws[01:12:2] and rack-[a:c] are ranges."""
    found = re.search(r"\[(\d{1,9}|[a-zA-Z]):(\d{1,9}|[a-zA-Z])(?::([1-9]\d{0,8}))?\]", pattern, re.ASCII)
    if not found:
        if not re.fullmatch(r"[\w.:@-]+", pattern):
            raise NotAnInventory(f"{pattern[:60]!r} is not the name of a host")
        yield pattern
        return
    first, last, step = found[1], found[2], int(found[3] or 1)
    if first.isdigit() != last.isdigit() or (first.zfill(9) > last.zfill(9)):
        raise NotAnInventory(f"{found[0]} is not a range")
    if first.isdigit():
        parts = (str(number).zfill(len(first)) for number in range(int(first), int(last) + 1, step))
    else:
        parts = (chr(code) for code in range(ord(first), ord(last) + 1, step))
    for part in parts:
        yield from _expand(pattern[: found.start()] + part + pattern[found.end() :])


def _literal(text: str) -> Any:
    """As Ansible reads it, except that 2.20 keeps its zero."""
    with suppress(ValueError, SyntaxError):
        return text if isinstance(value := ast.literal_eval(text), float) else value
    return text


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!vault", lambda loader, node: None)
for _tag in ("!unsafe", "tag:yaml.org,2002:float", "tag:yaml.org,2002:timestamp"):
    _Loader.add_constructor(_tag, lambda loader, node: node.value)


def _yaml(text: str, path: Path) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise NotAnInventory(f"line {line} of {path.name} is not YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise NotAnInventory(f"{path.name} is not text") from None


def _mapping(value: Any, what: str) -> dict[Any, Any]:
    if not isinstance(value, dict | None):
        raise NotAnInventory(f"{what} must be a mapping of names, as in a static inventory")
    return value or {}

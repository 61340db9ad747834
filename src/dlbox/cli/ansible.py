"""Read an inventory of Ansible's, in INI or YAML."""

import ast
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
        self.hosts: dict[str, dict[str, Any]] = {}
        self.encrypted: list[Path] = []
        text = decode(path.read_bytes())
        if path.suffix.lower() in (".yml", ".yaml", ".json") or re.match(r"(\s*#.*\n|\s*\n)*(---|[\w-]+:\s*\n)", text):
            for name, body in _mapping(_yaml(text, path), "the file").items():
                self._read_group(str(name), body)
        else:
            self._read_ini(text)
        if not self.hosts:
            raise NotAnInventory("it lists no host")
        for name, group in self._groups.items():
            group.variables |= self._files(path.parent / "group_vars", name)
        for name, variables in self.hosts.items():
            variables |= self._files(path.parent / "host_vars", name)
        self.ranked = self._rank()

    def _group(self, name: str) -> _Group:
        return self._groups.setdefault(name, _Group())

    def _add(self, group: str, pattern: str, variables: Mapping[str, Any]) -> None:
        if found := re.fullmatch(r"((?:[^:\[]|\[[^]]*\])+):(\d+)", pattern):
            pattern, variables = found[1], {"ansible_port": int(found[2]), **variables}
        for name in _expand(pattern):
            self._group(group).hosts.append(name)
            self.hosts.setdefault(name, {}).update(variables)
            if len(self.hosts) > _MOST_HOSTS:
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
                self.encrypted.append(path)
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

    def _rank(self) -> dict[str, list[str]]:
        """Each group's hosts, in the order in which Ansible lets their variables win: a child after its parent."""
        members: dict[str, dict[str, None]] = {name: {} for name in self._groups if name != "all"}
        depths = dict.fromkeys(members, 0)
        for host, group, depth in [row for name in members for row in self._members(name)]:
            members[group][host], depths[group] = None, max(depth, depths[group])
        grouped = {host for hosts in members.values() for host in hosts}
        if loose := dict.fromkeys(host for host in self.hosts if host not in grouped):
            members["ungrouped"] = members.get("ungrouped", {}) | loose
        return {name: list(members[name]) for name in sorted(members, key=lambda name: (depths.get(name, 0), name))}

    def variables_of(self, group: str) -> dict[str, Any]:
        return self._groups.get(group, _Group()).variables

    def value(self, host: str, key: str) -> Any:
        groups = (name for name, hosts in self.ranked.items() if key in self.variables_of(name) and host in hosts)
        layers = [*map(self.variables_of, ("all", *groups)), self.hosts[host]]
        return next((layer[key] for layer in reversed(layers) if key in layer), None)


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

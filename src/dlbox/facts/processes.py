"""The files of /proc that describe a process, as several reads print them."""

import re
from typing import NamedTuple

from dlbox.text import printable

# A process's name may hold anything, even a bracket or a newline.
_STAT = re.compile(
    r"^(?:/proc/\d+/stat:)?(\d{1,9}) \((.{0,80}?)\) ([A-Za-z]) (\d{1,9}) (\d{1,9})((?: -?\d{1,20}){17})",
    re.MULTILINE | re.DOTALL | re.ASCII,
)
_CGROUP = re.compile(
    r"^/proc/(\d{1,9})/cgroup:.*(?:(?:docker|libpod|containerd)[-/]([0-9a-f]{12})|lxc\.payload\.([^/\n]*))",
    re.MULTILINE | re.ASCII,
)
TICKS_A_SECOND = 100


class Stat(NamedTuple):
    """Times are in ticks. `started` counts from the boot."""

    name: str
    state: str
    parent: int
    group: int
    own_time: int
    children_time: int
    started: int


def stats(text: str) -> dict[int, Stat]:
    found = {}
    for pid, name, state, parent, group, rest in _STAT.findall(text):
        numbers = rest.split()
        own, children = int(numbers[8]) + int(numbers[9]), int(numbers[10]) + int(numbers[11])
        found[int(pid)] = Stat(printable(name), state, int(parent), int(group), own, children, int(numbers[16]))
    return found


def containers(text: str) -> dict[int, str]:
    """The container of each process that is in one, other than the one that this host may itself be."""
    found = {int(pid): printable(short_id or name) for pid, short_id, name in _CGROUP.findall(text)}
    return {pid: name for pid, name in found.items() if name != found.get(1)}


def owners(text: str) -> dict[int, str]:
    rows = re.findall(r"^user\t/proc/(\d{1,9})/\.\t(.+)$", text, re.MULTILINE | re.ASCII)
    return {int(pid): printable(user) for pid, user in rows if user != "UNKNOWN"}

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
    """The fields of /proc/PID/stat that dlbox uses. Times are in ticks, and `started` counts from the boot."""

    name: str
    state: str
    parent: int
    group: int
    own_time: int
    children_time: int
    started: int
    # The device number of its terminal, or 0, and the process group in that terminal's foreground.
    terminal: int = 0
    foreground: int = 0
    # Whether it has started a program and seen it end.
    has_run_others: bool = False


def stats(text: str) -> dict[int, Stat]:
    found = {}
    for pid, name, state, parent, group, rest in _STAT.findall(text):
        numbers = rest.split()
        own, children = int(numbers[8]) + int(numbers[9]), int(numbers[10]) + int(numbers[11])
        started, terminal, foreground, childrens_faults = (int(numbers[at]) for at in (16, 1, 2, 5))
        found[int(pid)] = Stat(
            printable(name),
            state,
            int(parent),
            int(group),
            own,
            children,
            started,
            terminal,
            foreground,
            childrens_faults > 0,
        )
    return found


def containers(text: str) -> dict[int, str]:
    """The container of each process that is in one, other than the one that this host may itself be."""
    found = {int(pid): printable(short_id or name) for pid, short_id, name in _CGROUP.findall(text)}
    return {pid: name for pid, name in found.items() if name != found.get(1)}


def arguments(text: str) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for pid, argument in re.findall(r"^/proc/(\d{1,9})/cmdline:(.*)$", text, re.MULTILINE | re.ASCII):
        found.setdefault(int(pid), []).append(argument)
    return found


def cgroups(text: str) -> dict[int, str]:
    """Where systemd has put each process."""
    rows = re.findall(r"^/proc/(\d{1,9})/cgroup:(?:0:|\d+:name=systemd):(.*)$", text, re.MULTILINE | re.ASCII)
    return {int(pid): path for pid, path in rows}


def owners(text: str) -> dict[int, str]:
    rows = re.findall(r"^user\t/proc/(\d{1,9})/\.\t(.+)$", text, re.MULTILINE | re.ASCII)
    return {int(pid): printable(user) for pid, user in rows if user != "UNKNOWN"}

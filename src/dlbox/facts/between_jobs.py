"""Work that holds no card and uses no processor just now, and is not over: sweeps, queues, terminals and desktops."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dlbox.durations import in_words
from dlbox.facts.processes import TICKS_A_SECOND, Stat
from dlbox.records.people import Work
from dlbox.text import printable

# For this long after its last use, a terminal or a desktop counts as busy.
QUIET_SECONDS = 30 * 60
# A script that has started nothing for this long is waiting for a server, or has been forgotten.
_DORMANT_SECONDS = 12 * 3600
# Programs that it has run must have used this much of a processor for an old script to count as a sweep.
_TRAINING_SECONDS = 10
# A training may load its data for this long before it opens a card.
_STARTING_SECONDS = 15 * 60

_SEVERAL_RUNS = re.compile(r"\b(for|while|until)\b.*\bdo\b|python.*(;|&&).*python")
_SHELLS = re.compile(r"-?(ba|da|z|k|mk|c|tc|fi|a)?sh")
_INTERPRETERS = re.compile(rf"{_SHELLS.pattern}|python[\d.]*|perl|ruby|node|julia")
_OF_THE_SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib|etc/|snap/)")
_SERVERS = re.compile(r"jupyter|ipykernel|ipython|tensorboard|[.]vscode|[.]cursor|pycharm|multiprocessing[.]|pylsp")
_SERVICES = re.compile(r"/(init[.]scope|session[.]slice|system[.]slice/(?!cron|atd|ssh))")
# Programs that write to their terminal for as long as they are left running.
_SCREEN_FILLERS = re.compile(r"watch|[abh]?top|nvtop|nvitop|gpustat|nvidia-smi|glances|dlbox|journalctl|dmesg|tail")
_NOT_A_LOGIN = re.compile(r"a?getty|Xorg|X|(gdm|sddm|lightdm).*|gnome-session.*|plymouthd")
# Programs whose terminal only shows another terminal, which is judged by itself.
_MULTIPLEXERS = re.compile(r"tmux.*|screen|byobu|zellij")


@dataclass(frozen=True)
class Processes:
    """Every process but dlbox's own."""

    stats: Mapping[int, Stat]
    arguments: Mapping[int, Sequence[str]]
    owners: Mapping[int, str]
    cgroups: Mapping[int, str]
    uptime: float

    def age(self, pid: int) -> float:
        return self.uptime - self.stats[pid].started / TICKS_A_SECOND

    def label(self, pid: int) -> str:
        return f"({pid}, of {self.owners[pid]})" if pid in self.owners else f"({pid})"

    def belongs_to_system(self, pid: int) -> bool:
        """Whether it is init or one of root's services. A service that runs as a person is that person's work."""
        is_root = self.owners.get(pid, "root") == "root"
        return pid == 1 or (is_root and bool(_SERVICES.search(self.cgroups.get(pid, ""))))


def sweeps(seen: Processes) -> Iterator[Work]:
    """Loops and scripts that have run one program and may run another."""
    children: dict[int, list[int]] = {}
    for pid, stat in seen.stats.items():
        children.setdefault(stat.parent, []).append(pid)
    for pid, arguments in seen.arguments.items():
        program = arguments[0].rpartition("/")[2]
        if pid not in seen.stats or seen.belongs_to_system(pid):
            continue
        if seen.stats[pid].name in ("parallel", "xargs") and seen.owners.get(pid) != "root":
            yield Work(f"{seen.stats[pid].name} {seen.label(pid)}, which may start another run", pid, starts_jobs=True)
        if not _INTERPRETERS.fullmatch(program):
            continue
        script = _script_of(arguments)
        if (script and _OF_THE_SYSTEM.match(script)) or _SERVERS.search(" ".join(arguments)):
            continue
        own = children.get(pid, [])
        is_pausing = any(seen.stats[child].name == "sleep" for child in own)
        # dlbox's own scripts, and every command over SSH, are shells with -c that wait for a program.
        is_one_command = own and _SHELLS.fullmatch(program) and not _SEVERAL_RUNS.search(" ".join(arguments))
        has_program = bool(script) or ("-c" in arguments and not is_one_command)
        name = printable(script.rpartition("/")[2])[:40] if script else f"a loop in {program.lstrip('-')}"
        if is_pausing or (has_program and _is_active(seen, pid, own)):
            yield Work(f"{name} {seen.label(pid)}, which may start another run", pid, starts_jobs=True)
        elif script and script.endswith(".py") and seen.age(pid) < _STARTING_SECONDS:
            yield Work(f"{name} {seen.label(pid)}, which has just started", pid, starts_jobs=True)


def _script_of(arguments: Sequence[str]) -> str | None:
    """The file or the module that an interpreter was started on."""
    for argument in arguments[1:]:
        if re.fullmatch("-[A-Za-z]*c|--init-file|--rcfile", argument):
            return None
        if not argument.startswith("-"):
            return argument
    return None


def _is_active(seen: Processes, pid: int, children: Sequence[int]) -> bool:
    """Whether a script has run a program to its end, and shows signs that it may run another."""
    stat = seen.stats[pid]
    if not stat.has_run_others:
        return False
    is_young = min(map(seen.age, (pid, *children))) < _DORMANT_SECONDS
    return is_young or (not children and stat.children_time >= _TRAINING_SECONDS * TICKS_A_SECOND)


def queues(seen: Processes, at_jobs: Sequence[Sequence[str]], now: int) -> Iterator[Work]:
    """Jobs that wait in task-spooler or for `batch`, and those that `at` is running or will soon start."""
    spooled = Counter(seen.owners.get(pid, "someone") for pid, stat in seen.stats.items() if stat.name in ("tsp", "ts"))
    for user, count in spooled.items():
        if count > 1:  # one is the server
            yield Work(f"the jobs that {user} has queued in task-spooler", starts_jobs=True)
    for path, user in at_jobs:
        # The name has the queue, the job's number, and its time in minutes.
        found = re.search(r"/([A-Za-z=])([0-9a-f]{5})([0-9a-f]{8})$", path)
        if found and int(found[3], 16) * 60 < now + QUIET_SECONDS:
            yield Work(f"job {int(found[2], 16)} that {printable(user)} has queued with at", starts_jobs=True)


def terminals(
    seen: Processes, rows: Sequence[Sequence[str]], own: set[int], now: int
) -> Iterator[tuple[str, Work | None]]:
    """Each terminal that someone is logged in on, other than those in `own`, and the work on it if it is busy."""
    for path, numbers in rows:
        major, minor, typed, printed = numbers.split()
        device = os.makedev(int(major, 16), int(minor, 16))
        users = {pid: stat for pid, stat in seen.stats.items() if stat.terminal == device}
        if device in own or not users or any(_NOT_A_LOGIN.fullmatch(stat.name) for stat in users.values()):
            continue
        in_front = [stat.name for stat in users.values() if stat.group == stat.foreground]
        last = int(typed) if any(map(_SCREEN_FILLERS.fullmatch, in_front)) else max(int(typed), int(printed))
        if now - last >= QUIET_SECONDS or any(map(_MULTIPLEXERS.fullmatch, in_front)):
            yield path, None
            continue
        user = seen.owners.get(max(users), "someone")
        yield path, Work(f"{user}'s terminal {path.removeprefix('/dev/')}, used {in_words(max(0, now - last))} ago")


def prompts_of(seen: Processes, user: str | None) -> set[int]:
    """The terminals on which there is nothing but shells of that user."""
    shells = {
        pid for pid, stat in seen.stats.items() if _SHELLS.fullmatch(stat.name) and seen.owners.get(pid, "") == user
    }
    others = {stat.terminal for pid, stat in seen.stats.items() if pid not in shells}
    return {seen.stats[pid].terminal for pid in shells} - others


def desktops(sessions: Sequence[str], now: int, operator: str | None = None) -> Iterator[Work]:
    """The desktops that somebody other than the operator has used lately, by what each has told logind."""
    for session in sessions:
        said = dict(re.findall(r"(\w+)=(\S*)", session))
        since = int(said.get("IdleSinceHint") or 0) // 10**6
        is_unused = said.get("IdleHint") == "yes" and now - since >= QUIET_SECONDS
        if said and said.get("State") != "closing" and not is_unused and said.get("Name", "") != operator:
            yield Work(f"{printable(said.get('Name', 'someone'))}'s desktop")

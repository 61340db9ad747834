"""The processes that hold a card, gathered into jobs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dlbox.facts import processes
from dlbox.facts.base import number, pci_address
from dlbox.facts.desktops import Role, role_of
from dlbox.facts.processes import Stat
from dlbox.facts.smi import SMI, parse_smi
from dlbox.records.usage import NEEDS_SUDO, Holders, Job
from dlbox.remote.probe import Probe, Readings
from dlbox.text import command_without_secrets, printable, several
from dlbox.unknown import Cause, Unknown

HOLDERS = Probe("holders", "who is using the cards")
# An idle card's screen may take a little of its memory, but none of its time.
_IDLE_PERCENT = 10


def holders(readings: Readings) -> Holders:
    text, smi = readings.text(HOLDERS), parse_smi(readings.text(SMI))
    stats, arguments = processes.stats(text), processes.arguments(text)
    found, system = _single_processes(readings, stats, arguments)
    loaded = tuple(card.address for card in smi.states if (card.load_percent or 0) >= _IDLE_PERCENT)
    denied = [pid for pid in re.findall(r"^denied\t(\d{1,9})$", text, re.MULTILINE) if int(pid) in stats]
    # In a container even root may be kept from the first process, which is its init.
    denied = [pid for pid in denied if pid != "1"]
    gap = None
    if "\nlimited\n" in f"\n{text}":
        gap = NEEDS_SUDO
    elif denied:
        gap = Unknown(f"the open files of process {several(denied)}", Cause.NOT_ALLOWED)
    in_use: dict[int, list[str]] = {}
    for pid, _, address in smi.processes:
        in_use.setdefault(pid, []).append(address)
    trees = _trees(found, stats, arguments)
    jobs = tuple(_job([found[pid] for pid in pids], arguments.get(pids[0], []), in_use) for pids in trees)
    unstoppable = tuple(dict.fromkeys(name for name, role in system.values() if role is Role.SYSTEM))
    return Holders(jobs, tuple(system), unstoppable, loaded, gap)


def dpkg_locker(readings: Readings) -> str | None:
    """The process that has dpkg's lock open, in words."""
    for pid, files in _open_files(readings).items():
        if any("/dpkg/" in file for file in files) and (stat := processes.stats(readings.text(HOLDERS)).get(pid)):
            return f"{stat.name} ({pid})"
    return None


def _open_files(readings: Readings) -> dict[int, list[str]]:
    rows = re.findall(r"^open\t(\d{1,9})\t(.*)$", readings.text(HOLDERS), re.MULTILINE | re.ASCII)
    return {int(pid): [file.removesuffix(" (deleted)") for file in files.split("\t")] for pid, files in rows}


def _single_processes(
    readings: Readings, stats: Mapping[int, Stat], arguments: Mapping[int, list[str]]
) -> tuple[dict[int, Job], dict[int, tuple[str, Role]]]:
    """Each holder as a job of its own, and the names and roles of those that belong to the system."""
    text, rows = readings.text(HOLDERS), readings.rows(HOLDERS, 3)
    listed = parse_smi(readings.text(SMI)).processes
    addresses = {f"/dev/nvidia{minor}": pci_address(address) for kind, minor, address in rows if kind == "card"}
    programs = {path: target for kind, path, target in rows if kind == "program"}
    uptime = next((number(value) for kind, value, _ in rows if kind == "uptime"), None)
    menu = set(re.findall(r'^Exec="?(?:[^ "\n]*/)?([^ "\n]*)', text, re.MULTILINE))
    owners, containers = processes.owners(text), processes.containers(text)
    # The driver's list has the processes of other users and of other PID namespaces too.
    open_files = {pid: ["/dev/nvidia-uvm"] for pid, _, _ in listed} | _open_files(readings)
    commands = {pid: command.rpartition("/")[2] for pid, command, _ in listed}
    found, system = {}, dict[int, tuple[str, Role]]()
    for pid, files in sorted(open_files.items()):
        stat = stats.get(pid)
        has_ended = stat is None and pid not in commands and bool(stats)
        if has_ended or not (pid in commands or any("nvidia" in file for file in files)):
            continue
        name = stat.name if stat else commands.get(pid) or "process"
        program = programs.get(f"/proc/{pid}/exe", "")
        role = role_of(name, program, arguments.get(pid, ()), "/dev/nvidia-uvm" in files, menu)
        if role in (Role.SYSTEM, Role.SERVICE):
            system[pid] = name, role
            continue
        cards = tuple(addresses.get(file) or file for file in files if re.fullmatch(r"/dev/nvidia\d+", file))
        seconds = int(uptime - stat.started / processes.TICKS_A_SECOND) if stat and uptime else None
        found[pid] = Job(pid, name, role is Role.JOB, owners.get(pid), cards, seconds, container=containers.get(pid))
    return found, system


def _trees(found: Mapping[int, Job], stats: Mapping[int, Stat], arguments: Mapping[int, list[str]]) -> list[list[int]]:
    """The PIDs of each job, oldest first. A process is in its parent's job, or with siblings of the same command."""

    def top_of(pid: int) -> int:
        for _ in found:
            parent = found.get(stats[pid].parent) if pid in stats else None
            if not parent or (parent.computes, parent.user) != (found[pid].computes, found[pid].user):
                break
            pid = parent.pid
        return pid

    trees: dict[object, list[int]] = {}
    for pid in sorted(found, key=lambda pid: (stats[pid].started if pid in stats else 0, pid != top_of(pid), pid)):
        top = top_of(pid)
        is_described = top in stats and top in arguments
        tree = (stats[top].parent, stats[top].group, found[top].user, *arguments[top]) if is_described else top
        trees.setdefault(tree, []).append(pid)
    return list(trees.values())


def _job(members: Sequence[Job], arguments: Sequence[str], in_use: Mapping[int, list[str]]) -> Job:
    """
    Merge the processes of one job. Its cards come from the driver's own list, `in_use`, if that has any, since CUDA
    opens every card that it can see.
    """
    first, *workers = members
    cards = [card for one in members for card in in_use.get(one.pid, ())]
    return replace(
        first,
        cards=tuple(dict.fromkeys(cards or [card for one in members for card in one.cards])),
        command=printable(command_without_secrets(arguments)).strip()[:80] or None,
        workers=tuple(one.pid for one in workers),
    )

"""What a reboot would break besides the GPUs' jobs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from dlbox.facts import between_jobs, processes
from dlbox.facts.between_jobs import Processes
from dlbox.facts.processes import Stat
from dlbox.facts.slurm import SLURM, slurm_node
from dlbox.records.people import Work, Workload
from dlbox.remote.probe import Probe, Question, Readings
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown, Unreadable

# The share of one core from which a process counts as busy.
_BUSY = 0.25
# The PID of kthreadd, the parent of the kernel's own threads.
_KERNEL_THREADS = 2


def question(seconds: float = 1, operator: str | None = None) -> Question[Workload]:
    """
    Ask what work a reboot would break, watching the processors for `seconds`. `operator` is a user who has asked for
    the reboot at the host's own keyboard. Their desktop and the terminals in which they have only a shell are not in
    its way.
    """
    return Question((_probe(seconds), SLURM), partial(workload, operator=operator))


def _probe(seconds: float = 1) -> Probe:
    return Probe("workload", "what else is running", pause=str(seconds))


def workload(readings: Readings, operator: str | None = None) -> Workload:
    text, rows = readings.text(_probe()), readings.rows(_probe(), 3)

    def rows_of(kind: str) -> list[list[str]]:
        return [row[1:] for row in rows if row[0] == kind]

    parts = re.split(r"^sample\t([\d.]+)$", text, flags=re.MULTILINE)
    readers, now = {int(pid) for pid, _ in rows_of("reader")}, max((int(at) for at, _ in rows_of("now")), default=0)
    before, after = (processes.stats(parts[at]) if len(parts) == 5 else {} for at in (2, 4))
    if not (now and readers and readers <= before.keys() & after.keys()):
        raise Unreadable(Unknown(_probe().what, Cause.FAILED, "the processes were not listed"))
    own, containers = _family(readers, after), processes.containers(text)
    others = {pid: stat for pid, stat in after.items() if pid not in own and stat.parent != _KERNEL_THREADS}
    cgroups = {pid: path for pid, path in processes.cgroups(text).items() if pid not in containers}
    seen = Processes(others, processes.arguments(text), processes.owners(text), cgroups, float(parts[3]))
    own_terminals = {after[pid].terminal for pid in own & after.keys()} | between_jobs.prompts_of(seen, operator)
    terminals = dict(between_jobs.terminals(seen, rows_of("terminal"), own_terminals, now))

    work = [Work("a build of TensorFlow")] if rows_of("building") else []
    work += [replace(one, container=containers.get(one.pid or 0)) for one in _busy(seen, before, float(parts[1]))]
    work += [replace(one, container=containers.get(one.pid or 0)) for one in between_jobs.sweeps(seen)]
    for pid in {int(pid) for pid, _ in rows_of("unknown")} & others.keys():
        work.append(Work(f"{others[pid].name} {seen.label(pid)}, whose command cannot be read", pid, starts_jobs=True))
    work += between_jobs.queues(seen, rows_of("at"), now)
    work += [Work(f"container {name}", container=name) for name in dict.fromkeys(containers.values())]
    work += [Work(printable(" ".join(words).strip())) for words in rows_of("inhibitor")]
    work += filter(None, terminals.values())
    work += between_jobs.desktops([one for one, _ in rows_of("desktop")], now, operator)
    notice = "\n".join(line for line, _ in rows_of("notice"))
    return Workload(tuple(work), readings.parsed(slurm_node), tuple(terminals), notice)


def _busy(seen: Processes, before: Mapping[int, Stat], first_uptime: float) -> Iterator[Work]:
    """
    The processes that used a processor between the two samples. A process's time is that of all its threads, and of the
    children that it has waited for.
    """
    watched = max((seen.uptime - first_uptime) * processes.TICKS_A_SECOND, 1)
    for pid, now in seen.stats.items():
        if pid not in before:
            continue
        used = now.own_time + now.children_time - before[pid].own_time - before[pid].children_time
        # On a crowded host a job may get little time just now.
        has_been_busy = used > 1 and now.own_time >= _BUSY * seen.age(pid) * processes.TICKS_A_SECOND
        if used >= _BUSY * watched or now.state == before[pid].state == "R" or has_been_busy:
            yield Work(f"{now.name} {seen.label(pid)}", pid)


def _family(readers: set[int], stats: Mapping[int, Stat]) -> set[int]:
    """The shells that read, the processes that they have started, and those that started them."""
    family = set(readers)
    for pid in sorted(stats, key=lambda pid: (stats[pid].started, pid)):
        if stats[pid].parent in family:
            family.add(pid)
    for pid in readers:
        while pid in stats and stats[pid].parent not in family:
            family.add(pid := stats[pid].parent)
    return family

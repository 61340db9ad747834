"""What a reboot would break besides the GPUs' jobs."""

import re
from collections.abc import Iterator, Mapping

from dlbox.facts import processes
from dlbox.facts.processes import Stat
from dlbox.records.usage import Work, Workload
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable
from dlbox.unknown import Cause, Unknown, Unreadable

# The share of one core from which a process counts as busy.
_BUSY = 0.25
_KERNEL_THREADS = 2


def probe(seconds: float = 1) -> Probe:
    """It watches the processors for that long."""
    return Probe("workload", "what else is running", pause=str(seconds))


def workload(readings: Readings) -> Workload:
    text, rows = readings.text(probe()), readings.rows(probe(), 2)
    signs = {kind for kind, _ in rows}
    work = [Work("a build of TensorFlow")] if "building" in signs else []
    work += _busy_processes(text)
    work += [Work(f"container {name}", container=name) for name in dict.fromkeys(processes.containers(text).values())]
    work += [Work(printable(words)) for kind, words in rows if kind == "inhibitor"]
    return Workload(tuple(work), "notice" in signs)


def _busy_processes(text: str) -> Iterator[Work]:
    """A process's time is that of all its threads, and of the children that it has waited for."""
    parts = re.split(r"^sample\t([\d.]+)$", text, flags=re.MULTILINE)
    readers = {int(pid) for pid in re.findall(r"^reader\t(\d{1,9})$", text, re.MULTILINE)}
    before, after = (processes.stats(parts[at]) if len(parts) == 5 else {} for at in (2, 4))
    if not readers or not readers <= before.keys() & after.keys():
        raise Unreadable(Unknown(probe().what, Cause.FAILED, "the processes were not listed"))
    start, end = (float(parts[at]) * processes.TICKS_A_SECOND for at in (1, 3))
    owners, containers, own = processes.owners(text), processes.containers(text), _family(readers, after)
    for pid, now in after.items():
        if pid in own or pid not in before or now.parent == _KERNEL_THREADS:
            continue
        used = now.own_time + now.children_time - before[pid].own_time - before[pid].children_time
        # On a crowded host a job may get little time just now.
        is_held_back = now.state == before[pid].state == "R" or (
            used > 1 and now.own_time >= _BUSY * (end - now.started)
        )
        if used >= _BUSY * max(end - start, 1) or is_held_back:
            owner = f", of {owners[pid]}" if pid in owners else ""
            yield Work(f"{now.name} ({pid}{owner})", pid, containers.get(pid))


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

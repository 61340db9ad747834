"""Hosts of one group with the same cards should have the same stack, so that a job gives the same result on each."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from dlbox import catalog
from dlbox.checks import Finding
from dlbox.records.machine import Machine


def parts(machine: Machine) -> dict[str, str]:
    found = {"driver": machine.driver.library, "CUDA": machine.cuda.version, "cuDNN": machine.cudnn.header}
    venvs = {
        title: machine.venvs.get(name) and machine.venvs[name].packages.get(name)
        for name, title in catalog.FRAMEWORKS.items()
    }
    return {part: str(version or "none") for part, version in (found | venvs).items()}


def judge(fleet: Mapping[str, Machine], groups: Mapping[str, Collection[str]]) -> Iterator[tuple[str, Finding]]:
    """Each host whose stack differs from the most common one among its peers, with the finding."""
    peers: dict[tuple[str, frozenset[object]], dict[str, dict[str, str]]] = {}
    for host, machine in fleet.items():
        if not machine.cards:
            continue
        for group in groups.get(host, ()):
            peers.setdefault((group, frozenset(gpu.pci_id for gpu in machine.cards)), {})[host] = parts(machine)
    for (group, _), stacks in peers.items():
        counts = Counter(tuple(stack.values()) for stack in stacks.values())
        model = max(sorted(stacks), key=lambda host: counts[tuple(stacks[host].values())])
        for host, stack in stacks.items():
            usual = stacks[model]
            if differences := [
                f"{part} {own} against {usual[part]}" for part, own in stack.items() if own != usual[part]
            ]:
                message = f"It has the same cards as {model}, of the group {group}, but {', '.join(differences)}."
                fix = (
                    f"`dlbox freeze --limit {model}` gives that host's settings. Or put this one in a group of its own."
                )
                yield host, Finding("stack-differs", "warning", message, fix)

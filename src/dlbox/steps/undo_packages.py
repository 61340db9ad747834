"""The reverse of one apt transaction, which must not leave the next boot without its driver."""

import re
from collections.abc import Collection, Iterator, Sequence

from dlbox import catalog, paths, versions
from dlbox.checks.driver import kernel_compiler
from dlbox.journal import Entry, Transaction
from dlbox.machine import Kernel, Machine
from dlbox.plan import kernels
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Packages
from dlbox.steps.context import Declared, Note, Obstacle

_DRIVER_LIBRARY = re.compile(r"libcuda1|libnvidia-compute")
_ENGINE = re.compile(r"docker|containerd|runc|(lib)?nvidia-container")


def reverse(
    machine: Machine, entry: Entry, description: str, paths_back: Script, gone: Collection[str]
) -> Iterator[Declared]:
    """`gone` names packages that have been removed already, which apt may no longer know."""
    done = entry.packages
    added = [name for name, version in done.after.items() if version and not done.before.get(name)]
    moved = [pair for side in (done.before, done.after) for pair in side.items() if pair[1]]
    is_driver = any(catalog.moves_with_driver(name, version) for name, version in moved)
    if any(_ENGINE.match(name) for name, _ in moved) and (machine.docker.containers != 0 or machine.docker.has_shim):
        yield Obstacle(
            "It would stop Docker, or take its runtime, while containers are running. Run again later.", passing=True
        )

    boots, version, proof = _boots_next(machine, added), _driver_afterwards(machine, done, added), None
    if machine.driver.kernels and not boots:
        yield Obstacle("That run installed the only kernel that is left, so it cannot be undone.")
    if f"linux-image-{machine.driver.running_kernel}" in added:
        yield Note(f"The running kernel, {machine.driver.running_kernel}, goes too. Reboot soon afterwards.", True)
    if boots and version and machine.driver.on_disk and (is_driver or boots != machine.driver.next_kernel):
        proof = Script("change/prove-module", boots.release, version)
        if not _gets_module(machine, done, boots.release, added):
            yield Obstacle(f"Kernel {boots.release} would boot next, and driver {version} has no module for it.")

    gcc = kernel_compiler(machine)
    toolkits = filter(None, (re.fullmatch(r"cuda-nvcc-(\d+)-(\d+)", name) for name in added))
    tidy = Script("change/tidy-toolkit", *(f"{paths.CUDA}-{one[1]}.{one[2]}" for one in toolkits))
    yield Packages(
        description,
        "undo",
        done.debs,
        remove=[name for name in added if name in done.before and name not in gone],
        purge=[name for name in added if name not in done.before and name not in gone],
        pins=dict.fromkeys((paths.DRIVER_PIN, paths.CUDNN_PIN)),
        due=True,
        removable="|".join(map(re.escape, added)),
        after=in_turn(proof, paths_back, tidy),
        automatic=[name for name in done.automatic if name not in added],
        manual=[name for name, old in done.before.items() if old and name not in done.automatic],
        overwrite=is_driver,
        gcc=gcc if is_driver and machine.has(f"gcc-{gcc}") and f"gcc-{gcc}" not in added else None,
    )


def _boots_next(machine: Machine, added: Sequence[str]) -> Kernel | None:
    remaining = [one for one in machine.driver.kernels if f"linux-image-{one.release}" not in added]
    chosen = machine.driver.chosen_kernel
    return chosen if chosen in remaining else next(reversed(remaining), None)


def _driver_afterwards(machine: Machine, done: Transaction, added: Sequence[str]) -> str | None:
    """None if the host is left with no driver, as it was before its first."""
    # A transitional package keeps the version of the branch that it leads away from.
    if old := [versions.upstream(one) for name, one in done.before.items() if one and _DRIVER_LIBRARY.match(name)]:
        return max(old, key=versions.key)
    return None if any(map(_DRIVER_LIBRARY.match, added)) else machine.driver.library


def _gets_module(machine: Machine, done: Transaction, release: str, added: Sequence[str]) -> bool:
    """As far as can be told beforehand. The transaction proves it, and is taken back if it has none."""
    names = [*(name for name, old in done.before.items() if old), *(set(machine.packages) - set(added))]
    presigned = (name for name in names if name.startswith("linux-modules-nvidia") and kernels.is_for_one_kernel(name))
    builds = any("dkms" in name and "nvidia" in name and "no-dkms" not in name for name in names)
    has_headers = f"linux-headers-{release}" not in added
    return any(name.endswith(f"-{release}") for name in presigned) or (builds and has_headers)

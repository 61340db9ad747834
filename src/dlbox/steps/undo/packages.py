"""The reverse of one apt transaction, which must not leave the next boot without its driver."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from dlbox import catalog, paths, versions
from dlbox.checks.driver import kernel_compiler
from dlbox.plan import kernels
from dlbox.records.driver import Kernel
from dlbox.records.extras import Docker
from dlbox.records.journal import Entry, Transaction
from dlbox.records.machine import Machine
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Handling, Limits, Packages
from dlbox.steps.context import Declared, Note, Obstacle
from dlbox.unknown import required

_DRIVER_LIBRARY = re.compile(r"libcuda1|libnvidia-compute")
_ENGINE = re.compile(r"docker|containerd|runc|(lib)?nvidia-container")


def reverse(
    machine: Machine, entry: Entry, key: str, description: str, paths_back: Script, gone: Collection[str]
) -> Iterator[Declared]:
    """The transaction that reverses an entry's. `gone` names packages that are removed already."""
    done = entry.packages
    added = [name for name, version in done.after.items() if version and not done.before.get(name)]
    moved = [pair for side in (done.before, done.after) for pair in side.items() if pair[1]]
    is_driver = any(catalog.moves_with_driver(name, version) for name, version in moved)
    if any(_ENGINE.match(name) for name, _ in moved) and _has_containers(required(machine.docker)):
        yield Obstacle(
            "It would stop Docker, or take its runtime, while containers are running. Run again later.", passing=True
        )

    boots, version, proof = _boots_next(machine, added), _driver_afterwards(machine, done, added), None
    if machine.driver.kernels and not boots:
        yield Obstacle("That run installed the only kernel that is left, so it cannot be undone.")
    if f"linux-image-{machine.driver.running_kernel}" in added:
        yield Note(f"The running kernel, {machine.driver.running_kernel}, goes too. Reboot soon afterwards.", True)
    if boots and version and machine.driver.on_disk and (is_driver or boots != machine.driver.next_kernel):
        proof = Script("change/prove-module", kernel=boots.release, version=version)
        if not _gets_module(machine, done, boots.release, added):
            yield Obstacle(f"Kernel {boots.release} would boot next, and driver {version} has no module for it.")

    gcc = kernel_compiler(machine)
    handling = Handling(
        after=in_turn(proof, paths_back, Script("change/tidy-toolkit", *toolkits_of(added))),
        automatic=[name for name in done.automatic if name not in added],
        manual=[name for name, old in done.before.items() if old and name not in done.automatic],
        overwrite=is_driver,
        gcc=gcc if is_driver and machine.has(f"gcc-{gcc}") and f"gcc-{gcc}" not in added else None,
    )
    yield Packages(
        key,
        description,
        done.debs,
        remove=[name for name in added if name in done.before and name not in gone],
        purge=[name for name in added if name not in done.before and name not in gone],
        pins=dict.fromkeys((paths.DRIVER_PIN, paths.CUDNN_PIN)),
        due=True,
        limits=Limits(removable="|".join(map(re.escape, added))),
        handling=handling,
    )


def toolkits_of(names: Iterable[str]) -> list[str]:
    """The folders of the toolkits among some packages."""
    found = filter(None, (re.fullmatch(r"cuda-nvcc-(\d+)-(\d+)", name) for name in names))
    return [f"{paths.CUDA}-{one[1]}.{one[2]}" for one in found]


def without(done: Transaction, names: Collection[str]) -> Transaction:
    """A transaction as if it had not touched these packages."""

    def others(versions: Mapping[str, str]) -> dict[str, str]:
        return {name: version for name, version in versions.items() if name not in names}

    def other_debs(debs: Sequence[str]) -> list[str]:
        return [deb for deb in debs if _package_of(deb) not in names]

    return replace(
        done,
        before=others(done.before),
        after=others(done.after),
        debs=other_debs(done.debs),
        lost_debs=other_debs(done.lost_debs),
        automatic=[name for name in done.automatic if name not in names],
    )


def _package_of(deb: str) -> str:
    name = deb.rpartition("/")[2].partition("_")[0]
    return f"{name}:i386" if deb.endswith("_i386.deb") else name


def _has_containers(docker: Docker) -> bool:
    return docker.containers != 0 or docker.has_shim


def _boots_next(machine: Machine, added: Sequence[str]) -> Kernel | None:
    remaining = [one for one in machine.driver.kernels if f"linux-image-{one.release}" not in added]
    chosen = machine.driver.chosen_kernel
    return chosen if chosen in remaining else next(reversed(remaining), None)


def _driver_afterwards(machine: Machine, done: Transaction, added: Sequence[str]) -> str | None:
    """The driver's version after the undo, or None if the host is left with no driver."""
    # A transitional package keeps the version of the branch that it leads away from.
    if old := [versions.upstream(one) for name, one in done.before.items() if one and _DRIVER_LIBRARY.match(name)]:
        return max(old, key=versions.key)
    return None if any(map(_DRIVER_LIBRARY.match, added)) else machine.driver.library


def _gets_module(machine: Machine, done: Transaction, release: str, added: Sequence[str]) -> bool:
    """Whether a kernel will have a module, as far as can be told beforehand. The transaction itself proves it."""
    names = [*(name for name, old in done.before.items() if old), *(set(machine.packages) - set(added))]
    presigned = (name for name in names if name.startswith("linux-modules-nvidia") and kernels.is_for_one_kernel(name))
    builds = any("dkms" in name and "nvidia" in name and "no-dkms" not in name for name in names)
    has_headers = f"linux-headers-{release}" not in added
    return any(name.endswith(f"-{release}") for name in presigned) or (builds and has_headers)

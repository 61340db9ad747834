"""The reverse of one apt transaction, which must not leave the next boot without its driver."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from dlbox import catalog, paths, versions
from dlbox.checks import swap
from dlbox.checks.driver import kernel_compiler
from dlbox.plan import kernels
from dlbox.plan.swap import Route
from dlbox.records.driver import Kernel
from dlbox.records.extras import Docker
from dlbox.records.journal import Entry, Transaction
from dlbox.records.machine import Machine
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Handling, Limits, Packages
from dlbox.steps import loading
from dlbox.steps.context import Context, Declared, Note, Obstacle
from dlbox.unknown import required

_DRIVER_LIBRARY = re.compile(r"libcuda1|libnvidia-compute")
_FOLLOW = Script("change/follow-packages")
_ENGINE = re.compile(r"docker|containerd|runc|(lib)?nvidia-container")


def reverse(
    host: Context,
    entry: Entry,
    key: str,
    description: str,
    paths_back: Script,
    gone: Collection[str],
    restored: str | None,
) -> Iterator[Declared]:
    """
    The transaction that reverses an entry's. `gone` names packages that are removed already, and `restored` is the
    driver that the reversals before this one put back, if any does.
    """
    machine, done = host.machine, entry.packages
    added = [name for name, version in done.after.items() if version and not done.before.get(name)]
    running = machine.driver.running_kernel
    if staying := [name for name in kernels.packages_of(running, added) if "nvidia" not in name]:
        yield Note(f"Kernel {running} stays for as long as it is running.")
        added = [name for name in added if name not in staying]
    moved = [pair for side in (done.before, done.after) for pair in side.items() if pair[1]]
    is_driver = any(catalog.moves_with_driver(name, version) for name, version in moved)
    if any(_ENGINE.match(name) for name, _ in moved) and _has_containers(required(machine.docker)):
        yield Obstacle(
            "It would stop Docker, or take its runtime, while containers are running. Run again later.", passing=True
        )

    remaining = None if any(map(_DRIVER_LIBRARY.match, added)) else restored or machine.driver.library
    version, proof, route = replaced_driver(done) or remaining, None, None
    boots = _boots_next(machine, done, added, may_pass_over=bool(staying and version))
    if machine.driver.kernels and not boots:
        yield Obstacle("That run installed the only kernel that is left, so it cannot be undone.")
    if boots and version and machine.driver.on_disk and (is_driver or boots != machine.driver.next_kernel):
        proof = Script("change/prove-module", kernel=boots.release, version=version)
        if not _gets_module(machine, done, boots.release, added):
            way_out = " dlbox can choose another kernel only with GRUB." if staying else ""
            yield Obstacle(
                f"Kernel {boots.release} would boot next, and driver {version} has no module for it.{way_out}"
            )
    if version and version != restored and swap.breaks_cuda(machine, version):
        serves_running = bool(
            running and machine.driver.kernel(running) and _gets_module(machine, done, running, added)
        )
        way = swap.choose(host.lookups.situation(), version, serves_running_kernel=serves_running)
        if (route := way.route) is Route.WAIT:
            yield Obstacle(way.reason, passing=True, needs_consent=way.lacks_only_consent)

    gcc = kernel_compiler(machine)
    handling = Handling(
        after=proof,
        automatic=[name for name in done.automatic if name not in added],
        manual=[name for name, old in done.before.items() if old and name not in done.automatic],
        overwrite=is_driver,
        gcc=gcc if is_driver and machine.has(f"gcc-{gcc}") and f"gcc-{gcc}" not in added else None,
    )
    if version and route is Route.RELOAD:
        handling = loading.with_reload(handling, machine, version)
    # These mark the entry as undone, so they come after all that can fail.
    last = (paths_back, Script("change/tidy-toolkit", *toolkits_of(added)), _FOLLOW)
    handling = replace(handling, after=in_turn(handling.after, *last))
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
        is_swap=route is not None,
    )


def drop_unused_kernel(host: Context) -> Iterator[Declared]:
    """Remove the kernel that had to stay while it was running. It has no driver, and no metapackage leads to it."""
    machine, state = host.machine, host.machine.driver
    if not (state.held_on and (newest := state.next_kernel)) or newest.release == state.running_kernel:
        return
    is_wanted = any(newest.release in one.depends for one in kernels.metapackages(machine))
    if not is_wanted and (names := kernels.packages_of(newest.release, machine.packages)):
        limits, handling = Limits(removable="|".join(map(re.escape, names))), Handling(after=_FOLLOW)
        description = f"remove kernel {newest.release}"
        yield Packages("kernel", description, purge=names, due=True, limits=limits, handling=handling)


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


def _boots_next(machine: Machine, done: Transaction, added: Sequence[str], *, may_pass_over: bool) -> Kernel | None:
    """
    The kernel that would boot after the reversal. With `may_pass_over`, GRUB is told to start the newest kernel that
    has a module.
    """
    state = machine.driver
    remaining = [one for one in reversed(state.kernels) if f"linux-image-{one.release}" not in added]
    if state.chosen_kernel in remaining:
        return state.chosen_kernel
    if state.has_grub and not state.boot_entry and (may_pass_over or state.held_on):
        remaining.sort(key=lambda one: not _gets_module(machine, done, one.release, added))
    return next(iter(remaining), None)


def replaced_driver(done: Transaction) -> str | None:
    """The version of the driver that a transaction has replaced, if it has replaced one."""
    # A transitional package keeps the version of the branch that it leads away from.
    old = [versions.upstream(one) for name, one in done.before.items() if one and _DRIVER_LIBRARY.match(name)]
    return max(old, key=versions.key, default=None)


def _gets_module(machine: Machine, done: Transaction, release: str, added: Sequence[str]) -> bool:
    """Whether a kernel will have a module, as far as can be told beforehand. The transaction itself proves it."""
    names = [*(name for name, old in done.before.items() if old), *(set(machine.packages) - set(added))]
    presigned = (name for name in names if name.startswith("linux-modules-nvidia") and kernels.is_for_one_kernel(name))
    builds = any("dkms" in name and "nvidia" in name and "no-dkms" not in name for name in names)
    has_headers = f"linux-headers-{release}" not in added
    return any(name.endswith(f"-{release}") for name in presigned) or (builds and has_headers)

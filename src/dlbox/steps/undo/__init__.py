"""Reverse a run, the last change first, from the host's journal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dlbox import paths
from dlbox.checks import blockers
from dlbox.errors import HostError
from dlbox.records.journal import FORMAT, Entry, Run
from dlbox.records.reads import Extra, Reads
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Later, Packages, Reversal
from dlbox.steps import apt, driver, loading
from dlbox.steps.context import Context, Declared, Note, Obstacle, Step, obstacles
from dlbox.steps.undo import advice, conflicts, packages, users
from dlbox.text import several
from dlbox.unknown import required


def step(named: str | None = None, *, is_whole_name: bool = False) -> Step:
    """
    The step that reverses the run of that name, or the one in dlbox_undo_run, or else the fleet's last. For a run's
    whole name, no other host need be asked.
    """

    def declare(host: Context) -> Iterator[Declared]:
        name = named or host.settings.undo_run
        target = name if is_whole_name else host.lookups.run_to_undo(name)
        runs = required(host.lookups.runs(detailed=target))
        run = next((run for run in runs if run.id == target), None)
        if not target:
            yield Note("Its journal holds no run that is left to undo.")
        elif not run:
            yield Note(f"It did not have run {target}.")
        elif not run.is_journalled:
            raise HostError(f"Run {run.id} is not in the journal. The files that it replaced are in {paths.BACKUPS}.")
        elif run.undone:
            yield Note(f"Run {run.id} is undone.")
        else:
            if not name:
                yield from advice.passed_over(runs, run)
            yield from advice.other_parts(runs, run)
            yield from _reverse(host, run)

    return Step(
        "undo",
        "undo",
        declare,
        reads=Reads(extras=(Extra.DOCKER,)),
        runs_anywhere=True,
        undoes=True,
        finishes_swap=True,
    )


def _reverse(host: Context, run: Run) -> Iterator[Declared]:
    if any(entry.format != FORMAT for entry in run.entries):
        raise HostError(f"Run {run.id} was journalled by a later dlbox. Upgrade dlbox to undo it.")
    left = [entry for entry in run.entries if not entry.undone]
    for entry in left:
        if not entry.reversible and entry.kind == Packages.__name__:
            yield Obstacle(f"The change to {entry.change} removed something that could not be kept.")
        elif not entry.reversible:
            yield Note(f"This cannot be reversed, and stays: {entry.change}.", warning=True)
    entries = [entry for entry in left if entry.reversible and entry.has_effect and entry.step != "reboot"]
    if moved_on := conflicts.moved_on(entries):
        yield Note(
            f"These have been changed since that run, or are needed by those, and stay: {several(moved_on)}.",
            warning=True,
        )
        entries = [replace(entry, packages=packages.without(entry.packages, moved_on)) for entry in entries]
    yield from conflicts.obstacles(entries)
    kept, objections = users.kept_and_objections(host, entries)
    yield from objections
    yield from advice.redo(run)
    yield from (reversals := list(_reversals(host, run, entries, kept)))
    if any(isinstance(one, Packages) and one.is_swap for one in reversals):
        yield Later(f"get the old driver running, and mark run {run.id} as undone")
        return
    if not reversals and _was_swapped(host, run):
        yield from (loads := list(_refresh_boot(host, run)) or list(loading.by_any_means(host)))
        if loads:
            return
        yield from packages.drop_unused_kernel(host)
    yield from _finish(host, run)


def _was_swapped(host: Context, run: Run) -> bool:
    """Whether the undo has put back a driver that is not the loaded one, or one that the newest kernel lacks."""
    state = host.machine.driver
    has_driver_entry = any(entry.step in ("driver", "undo") and entry.undone for entry in run.entries)
    return has_driver_entry and (state.is_mismatched or bool(state.held_on))


def _refresh_boot(host: Context, run: Run) -> Iterator[Declared]:
    state = host.machine.driver
    if stale := [kernel.release for kernel in state.kernels if kernel.initramfs_stale]:
        yield Action(f"undo:{run.id}:initramfs", "refresh the initramfs", Script("change/refresh-initramfs", *stale))
        yield Later("get the old driver running")


def _reversals(host: Context, run: Run, entries: Sequence[Entry], kept: Sequence[str]) -> Iterator[Declared]:
    states = conflicts.package_states(entries)
    if states:
        yield from apt.finish_dpkg(host)
    gone = {name for name, state in states.items() if state.after and not state.now}
    restored = None
    for entry in reversed(entries):
        key = f"undo:{run.id}:{entry.number}"
        if entry.change.startswith("undo: "):
            description = entry.change.removeprefix("undo: ")
        else:
            description = f"undo: {entry.change}"
        script = Script("change/reverse", entry=entry.folder, kept="\n".join(kept))
        if entry.packages.before != entry.packages.after:
            yield from packages.reverse(host, entry, key, description, script, gone, restored)
            restored = packages.replaced_driver(entry.packages) or restored
        else:
            yield Reversal(key, description, script, [item for item in entry.items if item.path not in kept])


def _finish(host: Context, run: Run) -> Iterator[Declared]:
    """
    Refresh the loader's cache, the initramfs and the next boot, and mark the run as undone. These follow from the files
    and packages, so they are worked out again, and not copied back.
    """
    machine, touched = host.machine, [item.path for entry in run.entries for item in entry.items]
    boots_differently = any(entry.step in ("driver", "nsight", "undo") and entry.undone for entry in run.entries)
    boots_differently |= any(path in (paths.BLACKLIST, paths.PROFILING, paths.DRACUT) for path in touched)
    releases = []
    if boots_differently:
        yield from obstacles(blockers.boot_space(machine, "error"))
        releases += [kernel.release for kernel in machine.driver.kernels if kernel.initramfs_blacklist]
        releases += [kernel.release for kernel in driver.kernels_in_use(machine)]
    if paths.DOCKER_CONF in touched:
        yield Note("Docker reads its restored configuration when you next restart it.")
    script = in_turn(
        Script("change/ldconfig"),
        Script("change/refresh-initramfs", *dict.fromkeys(releases)),
        Script("change/follow-packages"),
        Script("change/mark-undone", undone_run=run.id),
    )
    refreshed = "the loader's cache and the initramfs" if releases else "the loader's cache"
    yield Action(f"undo:{run.id}:end", f"refresh {refreshed}, and mark run {run.id} as undone", script, once=True)

"""Free the room that old venvs, toolkits, saved packages and caches take, where nothing uses them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from dlbox.checks.in_use import Free, InUse, Place, Whole, who_uses
from dlbox.checks.verdict import verdict
from dlbox.records.extras import Leftover, LeftoverKind, Leftovers
from dlbox.records.journal import Entry, Run, toolkit_key
from dlbox.records.libraries import Toolkit
from dlbox.records.machine import Machine
from dlbox.records.usage import Usage
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Handling, Limits, Link, Packages
from dlbox.steps.context import Context, Declared, Note, Step
from dlbox.text import size
from dlbox.unknown import Unknown, required

_WORDS = {
    LeftoverKind.VENV: "the old venv",
    LeftoverKind.CUDNN: "the unused cuDNN",
    LeftoverKind.SAVED: "the copies in",
    LeftoverKind.CACHE: "the cache",
    LeftoverKind.BUILD: "the cache",
}
_CUDNN = "lib64/libcudnn.so"
_CACHES = (LeftoverKind.CACHE, LeftoverKind.BUILD)
# The steps that install a toolkit for the host itself. Any other is a project's.
_OWN_STEPS = {"toolkit"}


def _declare(host: Context) -> Iterator[Declared]:
    left = required(host.lookups.leftovers())
    folders = [one for one in left.folders if not _is_needed(host.machine, one, left)]
    toolkits = [one for one in host.machine.cuda.toolkits if _is_spare(host, one, left)]
    if not (folders or toolkits):
        return
    usage = host.lookups.usage([*(one.path for one in folders), *(one.path for one in toolkits)])
    required(usage.references)
    for folder in folders:
        place = Place(folder.path, is_named_in_homes=folder.kind is LeftoverKind.CUDNN)
        if (
            reason := _stays_as_way_back(host.machine, folder, left)
            or _stays_for_use(place, usage)
            or _stays_for_added_packages(host, folder)
        ):
            yield reason
        else:
            yield from _delete(folder)
    for toolkit in toolkits:
        if reason := _stays_for_use(Place(toolkit.path, is_named_in_homes=True), usage):
            yield reason
        else:
            yield from _remove_toolkit(host, toolkit)


def _is_needed(machine: Machine, folder: Leftover, left: Leftovers) -> bool:
    """Whether a folder is part of the present stack, or of work that goes on, and so no leftover at all."""
    if folder.kind is LeftoverKind.VENV:
        return any(venv.path == folder.path for venv in machine.venvs.values())
    if folder.kind is LeftoverKind.CUDNN:
        # An earlier major version keeps its links, for the programs that were built against it.
        links = machine.cudnn.placed.get(machine.cuda.default or "", {})
        return any(name.startswith(_CUDNN) and target.startswith(f"{folder.path}/") for name, target in links.items())
    if folder.kind is LeftoverKind.CACHE:
        return left.is_cache_mounted
    return folder.kind is LeftoverKind.BUILD and left.is_building


def _stays_as_way_back(machine: Machine, folder: Leftover, left: Leftovers) -> Note | None:
    if folder.path in left.with_driver and machine.cards and (outcome := verdict(machine)).status != "verified":
        return Note(f"{folder.path} stays, since it has the driver before this one, and this one is {outcome}.")
    return None


def _stays_for_use(place: Place, usage: Usage) -> Note | None:
    use = who_uses(place, usage)
    if isinstance(use, InUse):
        return Note(f"{place.path} stays, for {use}.")
    # A job loads CUDA's and cuDNN's libraries by name, and perhaps not until hours from now.
    if isinstance(use, Free) and place.is_named_in_homes:
        use = who_uses(Whole.CARDS, usage)
    if isinstance(use, Unknown):
        return Note(f"{place.path} stays, since {use}.", warning=True)
    return Note(f"{place.path} stays, since {use} may yet load it.") if isinstance(use, InUse) else None


def _stays_for_added_packages(host: Context, folder: Leftover) -> Note | None:
    added = host.lookups.added_packages(folder.path) if folder.kind is LeftoverKind.VENV else {}
    if isinstance(added, Unknown):
        return Note(f"{folder.path} stays, since {added}.", warning=True)
    present = host.machine.venvs.get(folder.path.rpartition("/")[2].partition("-")[0])
    if only_here := [name for name in added if not present or name not in present.packages]:
        return Note(
            f"{folder.path} stays, since someone added {', '.join(only_here)} to it. Delete it yourself if you may."
        )
    return None


def _delete(folder: Leftover) -> Iterator[Declared]:
    how_much = "of unknown size" if folder.size is None else size(folder.size)
    description = f"delete {_WORDS[folder.kind]} {folder.path}, {how_much}"
    yield Action(f"delete:{folder.path}", description, Script("change/delete", folder.path), irreversible=True)
    if folder.kind not in _CACHES:
        yield Note("A run that needs what is deleted here can no longer be undone.", warning=True)


def _is_spare(host: Context, toolkit: Toolkit, left: Leftovers) -> bool:
    """Whether it is the very toolkit that dlbox installed, and neither the settings nor /usr/local/cuda name it."""
    if toolkit.version not in left.toolkit_times or toolkit.path == host.machine.cuda.default:
        return False
    if host.stack is None or toolkit.path in (one.path for one in host.stack.toolkits):
        return False
    installs = _installs(required(host.lookups.runs()), toolkit)
    # A project's files may be in a home that root cannot read, so a toolkit that one asked for always stays.
    if {one.step for one in installs} != _OWN_STEPS:
        return False
    # One that the journal no longer holds has no list of its packages.
    if not all(one.number for one in installs):
        return False
    ended = (datetime.fromisoformat(one.time).timestamp() for one in installs if one.time and one.status == 0)
    return left.toolkit_times[toolkit.version] <= max(ended, default=0)


def _installs(runs: Sequence[Run], toolkit: Toolkit) -> list[Entry]:
    return [one for run in runs if not run.undone for one in run.entries if one.key == toolkit_key(toolkit.version)]


def _packages_added_with(host: Context, toolkit: Toolkit) -> set[str]:
    """The packages that dlbox added when it installed a toolkit."""
    added = set()
    for run in {one.run for one in _installs(required(host.lookups.runs()), toolkit)}:
        for entry in _installs(required(host.lookups.runs(detailed=run)), toolkit):
            added |= {name for name in entry.packages.after if not entry.packages.before.get(name)}
    return added


def _remove_toolkit(host: Context, toolkit: Toolkit) -> Iterator[Declared]:
    for link, target in host.machine.links.items():
        if link.startswith(f"{toolkit.path}/") and target:
            yield Link(link, None, f"remove dlbox's links from {toolkit.path}")
    suffix = f"-{toolkit.version.replace('.', '-')}-"
    installed = {*host.machine.packages, *host.machine.other_packages} & _packages_added_with(host, toolkit)
    names = sorted(name for name in installed if suffix in f"{name}-" and name.startswith(("cuda", "lib", "gds")))
    tidy = in_turn(Script("change/tidy-toolkit", toolkit.path), Script("change/ldconfig"))
    yield Packages(
        f"prune:{toolkit.version}",
        f"remove CUDA {toolkit.version}",
        purge=names,
        due=True,
        limits=Limits(removable="|".join(names)),
        handling=Handling(keeps_debs=False, after=tidy),
    )


STEP = Step("prune", "prune", _declare, runs_anywhere=True)

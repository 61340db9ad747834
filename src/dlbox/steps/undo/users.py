"""Who is using the folders and the toolkits that an undo would take away."""

from collections.abc import Sequence

from dlbox import paths
from dlbox.checks.in_use import BY_PROCESSES, Free, InUse, Place, Use, who_uses
from dlbox.records.journal import Entry
from dlbox.records.usage import Via
from dlbox.steps.context import Context, Declared, Note, Obstacle
from dlbox.steps.undo import conflicts, packages
from dlbox.unknown import Cause, Unknown

# The uses that outlast any process. A mount is left out, since the move itself refuses a folder with one in it.
_LASTING = frozenset(Via) - BY_PROCESSES - {Via.MOUNT}


def kept_and_objections(host: Context, entries: Sequence[Entry]) -> tuple[list[str], list[Declared]]:
    """The venvs that stay for the sake of users' own environments, and what stands in the way of the rest."""
    items = conflicts.items_by_path(entries)
    folders = [path for path, own in items.items() if own[-1].now.startswith("folder") and own[0].before != own[-1].now]
    folders = [path for path in folders if any(item.before == "absent" for item in items[path])]
    links = [f"{paths.HOME}/{name}" for name in host.machine.venvs if f"{paths.HOME}/{name}" in items]
    states = conflicts.package_states(entries)
    added = [name for name, state in states.items() if state.now and not state.before]
    present = {one.path for one in host.machine.cuda.toolkits}
    toolkits = [path for path in packages.toolkits_of(added) if path in present]
    if not (folders or links or toolkits):
        return [], []
    usage, kept, objections = host.lookups.usage([*folders, *links, *toolkits]), [], list[Declared]()
    # A toolkit has several names, so a link in one is known by its last two parts.
    own_links = tuple("/".join(path.split("/")[-2:]) for path in items)
    if "/etc/alternatives/cuda" in items:
        own_links += (paths.CUDA,)
    for path in (*folders, *toolkits):
        use = who_uses(Place(path, BY_PROCESSES), usage)
        objections += _objection(path, use)
        is_named_in_homes = path.startswith((paths.CUDA, paths.CUDNN))
        lasting = who_uses(Place(path, _LASTING, is_named_in_homes=is_named_in_homes, own_links=own_links), usage)
        if not isinstance(use, Free) or isinstance(lasting, Free):
            continue
        if path.startswith(paths.VENVS):
            kept.append(path)
            objections.append(Note(f"{path} stays, {'for' if isinstance(lasting, InUse) else 'since'} {lasting}."))
        else:
            objections += _objection(path, lasting)
    for link in links:
        objections += _objection(link, who_uses(Place(link, frozenset({Via.COMMAND}), is_link=True), usage))
    return kept, objections


def _objection(path: str, use: Use) -> list[Obstacle]:
    if isinstance(use, Unknown):
        return [
            Obstacle(f"{path} may be in use: {use}. Run again when that can be seen.", use.cause is Cause.TIMED_OUT)
        ]
    if isinstance(use, InUse) and use.ends_by_itself:
        return [Obstacle(f"{path} is in use by {use}. Run again when that has finished.", passing=True)]
    if isinstance(use, InUse):
        return [Obstacle(f"It would take {path} away from {use}. Change that first.")]
    return []

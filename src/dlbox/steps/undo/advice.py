"""What an undo tells its user beforehand."""

from collections.abc import Iterator, Sequence

from dlbox import catalog, paths
from dlbox.records.journal import Entry, Run
from dlbox.steps.context import Note
from dlbox.text import several

# The settings that bear on each step, by the start of their names.
_KEYS = {
    "cuda_repo": ("cuda_repo", "cuda_mirror", "proxy"),
    "driver": ("driver", "replace_runfile"),
    "toolkit": ("cuda",),
    "cudnn": ("cudnn",),
    "frameworks": ("tensorflow", "torch", "jax", "python"),
    "packages": ("packages", "base_packages", "upgrade"),
    "docker": ("docker", "container_toolkit"),
    "nsight": ("nsight", "profiling"),
    "cards": ("persistence", "power_limit"),
    "bazel": ("bazel",),
    "data_drive": ("data_",),
}
# For any other setting, False asks for nothing.
_ACT_WHEN_FALSE = ("cuda_repo", "persistence", "profiling_for_users")


def passed_over(runs: Sequence[Run], chosen: Run) -> Iterator[Note]:
    """Warn that a prune or a failed run is passed over, since whoever undoes just after one means that one."""
    last = runs[-1]
    if last.id == chosen.id or last.undone or last.is_undo:
        return
    if any(entry.step == "prune" for entry in last.entries):
        yield Note(
            f"The last run, {last.id}, was a prune, which cannot be undone. This undoes {chosen.id}.", warning=True
        )
    elif any(entry.status for entry in last.entries):
        yield Note(
            f"The last run, {last.id}, failed and left nothing to undo. This undoes {chosen.id}, before it.",
            warning=True,
        )


def other_parts(runs: Sequence[Run], chosen: Run) -> Iterator[Note]:
    """
    Name the other runs of an undo that is being undone. One that was cut off and run again is in the journal as several
    runs, which are taken back one by one.
    """
    parts = [run.id for run in runs if run.undoes == chosen.undoes and not run.undone and run.id != chosen.id]
    if chosen.undoes and parts:
        yield Note(
            f"That undo was made in parts. To take all of it back, also undo {several(parts[::-1])}.", warning=True
        )


def redo(run: Run) -> Iterator[Note]:
    """Name the settings with which the next deploy would redo a run."""
    if run.is_undo or not any(entry.step in _KEYS for entry in run.entries):
        return
    settings = {f"dlbox_{name} = {value}" for entry in run.entries for name, value in _asking_for(entry)}
    if settings:
        yield Note(f"The next deploy redoes this for as long as {' and '.join(sorted(settings))}.", warning=True)
    else:
        yield Note("No setting asked for this: it is dlbox's own choice, and the next deploy redoes it.", warning=True)


def _asking_for(entry: Entry) -> Iterator[tuple[str, str]]:
    """The settings of a change's run that bear on that change."""
    touched = {item.path for item in entry.items}
    frameworks = [name for name in catalog.FRAMEWORKS if {f"{paths.HOME}/{name}", paths.launcher(name)} & touched]
    for name, value in entry.settings.items():
        is_about_access = name.endswith("fingerprint") or ("mirror" in name and entry.step != "cuda_repo")
        asks_for_nothing = value == repr(False) and name not in _ACT_WHEN_FALSE
        if is_about_access or asks_for_nothing or not name.startswith(_KEYS.get(entry.step, ())):
            continue
        if entry.step != "frameworks" or (frameworks and name.startswith(("python", *frameworks))):
            yield name, value

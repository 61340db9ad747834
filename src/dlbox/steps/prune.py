"""Free the room that old venvs, toolkits, saved packages and caches take, where nothing uses them."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.machine import name_jobs
from dlbox.remote.probe import Probe
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Link, Packages
from dlbox.steps import venvs
from dlbox.steps.context import Context, Declared, Note, Step
from dlbox.text import size

_WORDS = {"venv": "the old venv", "cudnn": "the unused cuDNN", "saved": "the copies in", "cache": "the cache"}


def _declare(host: Context) -> Iterator[Declared]:
    rows = [
        [*line.split("\t"), ""][:4] for line in host.lookups.answer(Probe("leftovers", (), 600)).split("\n") if line
    ]
    for kind, kib, path, user in rows:
        if user == "linked" or (kind == "toolkit" and not _is_spare(host, path)):
            continue
        if user:
            yield Note(f"{path} stays, for {user}.")
        elif kind == "venv" and (added := venvs.added_to(host, path)):
            yield Note(f"{path} stays, since someone added {', '.join(added)} to it. Delete it yourself if you may.")
        elif kind in ("toolkit", "cudnn") and host.machine.jobs:
            yield Note(f"{path} stays, since {name_jobs(host.machine.jobs)} may yet load it.")
        elif kind == "toolkit":
            yield from _toolkit(host, path)
        else:
            description = f"delete {_WORDS[kind]} {path}, {size(int(kib or 0) * 1024)}"
            yield Action(description, Script("change/delete", path), irreversible=True)
            if kind != "cache":
                yield Note("A run that needs what is deleted here can no longer be undone.", warning=True)


def _is_spare(host: Context, path: str) -> bool:
    """Whether dlbox installed it from packages, and neither the settings nor /usr/local/cuda name it."""
    toolkit = next((one for one in host.machine.cuda.toolkits if one.path == path and one.source != "manual"), None)
    if not toolkit or path == host.machine.cuda.default:
        return False
    if host.stack is None or path in (one.path for one in host.stack.toolkits):
        return False
    # A project's files may be in a home that root cannot read, so a toolkit that one asked for always stays.
    made = (entry for run in host.lookups.runs() for entry in run.entries)
    return {entry.step for entry in made if entry.change == f"install CUDA {toolkit.version}"} == {"toolkit"}


def _toolkit(host: Context, path: str) -> Iterator[Declared]:
    version = path.removeprefix(f"{paths.CUDA}-")
    for link, target in host.machine.links.items():
        if link.startswith(f"{path}/") and target:
            yield Link(link, None, f"remove dlbox's links from {path}")
    dashed = version.replace(".", "-")
    names = sorted(
        name
        for name in host.machine.installed
        if f"{name}-".count(f"-{dashed}-") and name.startswith(("cuda", "lib", "gds"))
    )
    yield Packages(
        f"remove CUDA {version}",
        "prune",
        (),
        purge=names,
        due=True,
        removable="|".join(names),
        keeps_debs=False,
        after=in_turn(Script("change/tidy-toolkit", path), Script("change/ldconfig")),
    )


STEP = Step("prune", "prune", _declare, reads=("provided",))

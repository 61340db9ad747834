"""For environments that are not dlbox's own: the table of what a host can run, from which dlbox-venv chooses."""

from collections.abc import Iterator
from typing import Any

from dlbox import catalog, versions
from dlbox.plan import jax, tensorflow, torch
from dlbox.plan.cards import Cards
from dlbox.plan.request import old_driver_problem


def table(cards: Cards | None, branch: int) -> dict[str, Any]:
    """
    The table of the toolkits and the frameworks' builds, each with why it cannot run here, if it cannot.
    `dlbox.venv_tool.builds.Build` describes a row of "builds". With no cards, nothing is ruled out or chosen.
    """
    conda_forge = catalog.table("frameworks")["conda_forge"]
    toolkits = {
        row.version: {
            "problem": cards and (cards.cuda_problem(row.version) or old_driver_problem(branch, row.oldest_driver)),
            "on_conda_forge": row.version in conda_forge["nvcc"],
        }
        for row in catalog.cuda_releases()
    }
    return {
        "pythons": conda_forge["python"],
        "toolkits": toolkits,
        "capabilities": cards.capabilities if cards else (),
        "builds": [*_torch(cards, branch), *_jax(cards, branch), *_tensorflow(cards, branch)] if cards else [],
        "torch_tags": dict(_torch_tags(cards, branch)) if cards else {},
        "jax_plugins": {str(cuda): jax.plugin_problem(cards, branch, cuda) for cuda in (12, 13)} if cards else {},
        "cudnn_ceiling": _cudnn_ceiling(cards) if cards else None,
    }


def _row(framework: str, release: Any, cuda: str, problem: str | None, **more: Any) -> dict[str, Any]:
    known = {"framework": framework, "version": release.version, "python": release.python}
    return known | {"cuda": cuda, "problem": problem} | more


def _torch(cards: Cards, branch: int) -> Iterator[dict[str, Any]]:
    for release in catalog.torch_releases(on_arm=cards.on_arm):
        limits = torch.limits(release.version)
        for position, (cuda, sass) in enumerate(release.builds.items()):
            problem = torch.problem(cards, branch, cuda, sass)
            yield _row("torch", release, cuda, problem, tag=torch.tag_of(cuda), is_default=not position, limits=limits)


def _torch_tags(cards: Cards, branch: int) -> Iterator[tuple[str, str]]:
    """Why a build that the catalog lacks cannot run. It is taken to have the code of the nearest one before it."""
    code: dict[str, set[int]] = {}
    for release in catalog.torch_releases():
        for cuda, sass in release.builds.items():
            code.setdefault(cuda, set()).update(sass)
    known = sorted(code, key=versions.key)
    if cards.on_arm:
        yield "older", f"{torch.no_cuda_on_arm()}."
    elif problem := cards.code_problem(sorted(code[known[0]])):
        yield (
            "older",
            f"PyTorch before {versions.series(catalog.torch_releases()[-1].version)} cannot run here: {problem}.",
        )
    for cuda in (row.version for row in catalog.cuda_releases()):
        elder = next((one for one in reversed(known) if versions.between(one, None, cuda)), known[0])
        if problem := torch.problem(cards, branch, cuda, sorted(code[elder])):
            yield torch.tag_of(cuda), f"PyTorch for CUDA {cuda} cannot run here: {problem}."


def _jax(cards: Cards, branch: int) -> Iterator[dict[str, Any]]:
    for release in catalog.jax_releases():
        pick = jax.pick_for(cards, branch, release.version, release)
        if isinstance(pick, str):
            yield _row("jax", release, min(release.cudnn), pick.partition(": ")[2].rstrip("."))
        else:
            yield _row("jax", release, str(pick.cuda), None, extra=f"cuda{pick.cuda}")


def _tensorflow(cards: Cards, branch: int) -> Iterator[dict[str, Any]]:
    for release in (one for one in catalog.tensorflow_releases() if versions.between(one.version, "2.2", None)):
        problem = "it has no CUDA on Arm" if cards.on_arm else tensorflow.wheel_problem(cards, branch, release)
        if release.bundled:
            row = _row(
                "tensorflow", release, release.cuda, problem, extra="and-cuda", limits=[tensorflow.numpy_limit(release)]
            )
            yield row | {"python": [release.python[0], release.last_wheel_python or release.python[1]]}
        else:
            conda = [f"cudatoolkit={release.cuda}", f"cudnn={versions.major(release.cudnn)}"]
            yield _row("tensorflow", release, release.cuda, problem, conda=conda, limits=["numpy<1.24", "protobuf<5"])


def _cudnn_ceiling(cards: Cards) -> dict[str, str] | None:
    if not (why := cards.cudnn_ceiling()):
        return None
    usable = [one for cuda in (11, 12) for one in catalog.cudnn_wheels(cuda) if not cards.cudnn_problem(one)]
    return {"last": versions.series(max(usable, key=versions.key, default="0")), "why": why}

"""For environments that are not dlbox's own: which builds of the frameworks a host can run, and which it cannot."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from dlbox import catalog, versions
from dlbox.plan import jax, tensorflow, torch
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Conflict
from dlbox.settings import Settings
from dlbox.text import without_passwords


def advice(cards: Cards, branch: int, settings: Settings) -> dict[str, dict[str, list[str]]]:
    """By framework and Python, pip's arguments for the newest build that works here."""
    found: dict[str, dict[str, list[str]]] = {name: {} for name in catalog.FRAMEWORKS}
    for python in (f"3.{minor}" for minor in range(9, 16)):
        with suppress(Conflict):
            found["jax"][python] = list(jax.fitting(cards, branch, python).requirements)
        if pick := torch.fitting(cards, branch, settings, python):
            found["torch"][python] = [f"torch=={pick[0]}", f"--extra-index-url={without_passwords(pick[1])}"]
        if requirements := tensorflow.fitting(cards, branch, settings, python):
            found["tensorflow"][python] = list(requirements)
    return found


def unfit(cards: Cards, branch: int) -> Iterator[tuple[str, str]]:
    """Patterns of NAME==VERSION, which Python and grep -E read alike, each with why it cannot run here."""
    for cuda in (12, 13):
        if problem := jax.plugin_problem(cards, branch, cuda):
            yield f"jax-cuda{cuda}-plugin(==.*)?", f"JAX for CUDA {cuda} cannot run here: {problem}. Use jax() instead."
    for pattern, title, build, sass in _torch_builds():
        if problem := torch.problem(cards, branch, build, sass):
            yield f"torch=={pattern}", f"{title} cannot run here: {problem}. Use torch() instead."
    for row in catalog.tensorflow_releases():
        if problem := cards.code_problem(row.sass):
            series = versions.series(row.version)
            yield f"tensorflow.and-cuda.=={series}([.].*)?", f"TensorFlow {series} cannot run here: {problem}."
    for cuda in (12, 13):
        if too_new := [one for one in catalog.cudnn_wheels(cuda) if _is_too_new(cards, one)]:
            pattern = "|".join(versions.series(one) for one in too_new)
            words = (
                f"Its cuDNN cannot run here: {cards.cudnn_problem(too_new[0])}. Name an older nvidia-cudnn-cu{cuda}."
            )
            yield f"nvidia-cudnn-cu{cuda}==({pattern}|9.[3-9][0-9])[.].*", words


def _torch_builds() -> Iterator[tuple[str, str, str, Sequence[int]]]:
    """A pattern of versions, its name, its CUDA and its code. One that the catalog lacks gets its elder's code."""
    code: dict[str, set[int]] = {}
    for release in catalog.torch_releases():
        for position, (build, sass) in enumerate(release.builds.items()):
            series, tag = versions.series(release.version), f"([+]cu{build.replace('.', '')}){'?' * (not position)}"
            yield f"{series}([.][0-9]+)?{tag}", f"PyTorch {series} for CUDA {build}", build, sass
            code.setdefault(build, set()).update(sass)
    known = sorted(code, key=versions.key)
    yield "[01][.][0-9.]*", "PyTorch before 2.0", known[0], sorted(code[known[0]])
    for build in dict.fromkeys(versions.series(row.version) for row in catalog.cuda_releases()):
        elder = next((one for one in reversed(known) if versions.between(one, None, build)), known[0])
        yield f".*[+]cu{build.replace('.', '')}", f"PyTorch for CUDA {build}", build, sorted(code[elder])


def _is_too_new(cards: Cards, cudnn: str) -> bool:
    return bool(cards.cudnn_ceiling()) and cards.cudnn_problem(cudnn) == cards.cudnn_ceiling()


def objection(cards: Cards, branch: int, requirement: str) -> str | None:
    """What can be told from a requirement alone. The rest is judged on the host, once it has been resolved."""
    try:
        asked = Requirement(requirement)
    except InvalidRequirement:
        return None
    name, extras = canonicalize_name(asked.name), " ".join(map(canonicalize_name, asked.extras))
    if asked.marker or asked.url:
        return None
    if name == "tensorflow" and "and-cuda" in extras:
        rows = [
            row
            for row in catalog.tensorflow_releases()
            if row.bundled and any(asked.specifier.filter(_patches(row.version)))
        ]
        if rows and all(cards.code_problem(row.sass) for row in rows):
            return f"TensorFlow {versions.series(rows[0].version)} cannot run here: {cards.code_problem(rows[0].sass)}."
    wanted = f"{name}{asked.specifier}".lower()
    if name == "jax" and (plugin := re.search(r"cuda(1[23])?", extras)):
        wanted = f"jax-cuda{plugin[1] or 12}-plugin"
    # Whether a plain torch==X is the default build depends on the index.
    rules = (rule for rule in unfit(cards, branch) if "+" in wanted or name != "torch")
    return next((words for pattern, words in rules if re.fullmatch(pattern, wanted)), None)


def _patches(last: str) -> list[str]:
    return [f"{versions.series(last)}.{patch}" for patch in range(versions.key(last).micro + 1)]

"""For environments that are not dlbox's own: which builds of the frameworks a host can run, and which it cannot."""

import re
from collections.abc import Iterator
from contextlib import suppress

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
    for release in catalog.torch_releases():
        for position, (build, sass) in enumerate(release.builds.items()):
            if problem := torch.problem(cards, branch, build, sass):
                series, tag = versions.series(release.version), f"([+]cu{build.replace('.', '')}){'?' * (not position)}"
                words = f"PyTorch {series} for CUDA {build} cannot run here: {problem}. Use torch() instead."
                yield f"torch=={series}([.][0-9]+)?{tag}", words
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


def _is_too_new(cards: Cards, cudnn: str) -> bool:
    return bool(cards.cudnn_ceiling()) and cards.cudnn_problem(cudnn) == cards.cudnn_ceiling()


def objection(cards: Cards, branch: int, requirement: str) -> str | None:
    """What can be told from a requirement alone, without resolving it."""
    wanted = re.sub(r"\s", "", requirement.lower().replace("_", "-"))
    if plugin := re.match(r"jax\[[^]]*cuda(1[23])?", wanted):
        wanted = f"jax-cuda{plugin[1] or 12}-plugin"
    if named := re.match(r"tensorflow\[and-cuda\](==([\d.]*\d))?", wanted):
        series = versions.series(named[2]) if named[2] else None
        release = next((row for row in catalog.tensorflow_releases() if versions.matches(row.version, series)), None)
        if release and (problem := cards.code_problem(release.sass)):
            return f"TensorFlow {versions.series(release.version)} cannot run here: {problem}."
    # Whether a plain torch==X is the default build depends on the index.
    rules = (rule for rule in unfit(cards, branch) if "+" in wanted or not wanted.startswith("torch"))
    return next((words for pattern, words in rules if re.fullmatch(pattern, wanted)), None)

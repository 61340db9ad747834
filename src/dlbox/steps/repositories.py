"""NVIDIA's CUDA repository."""

from collections.abc import Iterator

from dlbox.plan.stack import Stack
from dlbox.resources import Action, File
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Step, gpu_step


def step(only_if_needed: bool) -> Step:
    def declare(host: Context, stack: Stack) -> Iterator[Declared]:
        if host.settings.cuda_repo is False:
            yield Note("NVIDIA's repository is not added, since dlbox_cuda_repo is False.")
        yield from (sources := list(apt.sources(host, always=None if only_if_needed else "nvidia")))
        files = [one for one in sources if isinstance(one, File)]
        yield Action("refresh apt's package lists", None, due=False, after=files, needs_lists=True)

    return gpu_step("cuda_repo", "repositories", declare)

"""NVIDIA's CUDA repository."""

from collections.abc import Iterator
from functools import partial

from dlbox import paths
from dlbox.plan.stack import Stack
from dlbox.records.journal import REFRESH_LISTS
from dlbox.records.reads import Reads
from dlbox.resources import Action, File
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, gpu_step


def _declare(host: Context, stack: Stack, always: str | None = None) -> Iterator[Declared]:
    if host.settings.cuda_repo is False:
        yield Note("NVIDIA's repository is not added, since dlbox_cuda_repo is False.")
    yield from (sources := list(apt.sources(host, always)))
    files = [one for one in sources if isinstance(one, File)]
    yield Action(REFRESH_LISTS, "refresh apt's package lists", None, due=False, after=files, needs_lists=True)


_READS = Reads(files=(paths.APT_PROXY,))
# dl_box's own, which gives NVIDIA's repository only to a host whose stack comes from there.
IF_NEEDED = gpu_step("cuda_repo", "repositories", _declare, reads=_READS)
ALWAYS = gpu_step("cuda_repo", "repositories", partial(_declare, always="nvidia"), reads=_READS)

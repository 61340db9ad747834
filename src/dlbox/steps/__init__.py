"""Each step compares a host with its stack, and yields what the host should have. None of them touches anything."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from dlbox.records.reads import Reads
from dlbox.settings import Settings
from dlbox.steps import (
    base,
    bazel,
    benchmark,
    build,
    cards,
    cudnn,
    data_drive,
    docker,
    downloads,
    driver,
    frameworks,
    holds,
    kernels,
    loader,
    nsight,
    overall,
    reboot,
    repositories,
    running,
    toolkit,
    user_command,
)
from dlbox.steps.context import Step

# The steps of the playbook `frameworks`.
FRAMEWORKS = (frameworks.FROM_WHEELS, user_command.STEP, build.STEP, frameworks.FROM_BUILD, frameworks.RESULT)
# In the order of dl_box. The deploy, its preview, the doctor and the check for drift all go through this list.
ALL = (
    overall.PLAN,
    holds.STEP,
    data_drive.STEP,
    base.step(),
    repositories.IF_NEEDED,
    downloads.STEP,
    driver.STEP,
    reboot.AFTER_SWAP,
    toolkit.STEP,
    cudnn.STEP,
    loader.STEP,
    nsight.step(),
    docker.STEP,
    bazel.STEP,
    frameworks.FROM_WHEELS,
    user_command.STEP,
    reboot.STEP,
    running.STEP,
    cards.STEP,
    # The build takes hours, so everything else is finished first.
    build.STEP,
    frameworks.FROM_BUILD,
    benchmark.IF_UNPROVEN,
    kernels.end_trial(follows_benchmark=True),
    overall.RESULT,
)


def wanted(settings: Settings) -> list[Step]:
    return [step for step in ALL if step.wanted(settings)]


def reads(chosen: Iterable[Step]) -> Reads:
    """What a snapshot needs for these steps. It has every step's files and links, since the checks judge them all."""
    everyones = (replace(step.reads, extras=()) for step in ALL)
    return reduce(Reads.__or__, (*everyones, *(step.reads for step in chosen)))

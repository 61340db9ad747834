"""Take a host out of dlbox's care. The stack stays as it is, and apt is free to move it again."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.configuration import apt_files
from dlbox.plan import driver_packages, kernels
from dlbox.remote.script import Script
from dlbox.resources import Action, File
from dlbox.steps.context import Context, Declared, Note, Obstacle, Step

_LET_GO = "remove dlbox's pins, and mark what apt must not autoremove"


def _declare(host: Context) -> Iterator[Declared]:
    machine = host.machine
    pins = [path for path in machine.files if path.startswith("/etc/apt/preferences.d/dlbox-")]
    if paths.REPO_PIN in pins:
        # The source goes first, so that an automatic upgrade never sees it without its pin.
        yield from (File(paths.REPO_SOURCE, None), File(paths.APT_PROXY, None))
        theirs = {entry.file for entry in apt_files.cuda_entries(machine, host.settings)} - {paths.REPO_SOURCE}
        if theirs:
            yield Note(f"{min(theirs)} lists NVIDIA's repository, whose driver may now replace this one.", warning=True)
        else:
            yield Note("NVIDIA's repository goes with its pin, since its driver would otherwise replace this one.")
    others = (paths.DRIVER_KEEP, paths.REBOOTED, paths.KERNEL_HOOK, paths.APT_HOOK, paths.HOLD_COMMAND)
    # Under one description they are made together, so the driver is never left open to autoremove.
    yield from (files := [File(path, None, description=_LET_GO) for path in (*pins, *others)])
    names = [one.name for one in (*driver_packages.members(machine), *kernels.metapackages(machine))]
    script = Script("change/keep-driver", *(name for name in names if not kernels.is_for_one_kernel(name)))
    yield Action("keep-driver", _LET_GO, script, due=False, after=files if names else ())
    if held_on := machine.driver.held_on:
        yield Obstacle(
            f"It is kept booting kernel {held_on}, since the newest has no driver. Deploy first, which ends that."
        )
    if pins:
        yield Note(
            "apt may now change the driver under a job. Take the host out of the inventory, or a deploy pins it again."
        )


STEP = Step("unmanage", "unmanage", _declare, runs_anywhere=True)

"""Let kernel updates through that have a module for the driver, and make only a kernel that works the default."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.checks import kernel_trial
from dlbox.checks.swap import cuda_works
from dlbox.checks.verdict import obstacle, verdict
from dlbox.configuration.marks import owned, owned_script
from dlbox.errors import Unhealthy
from dlbox.records.machine import Machine
from dlbox.remote.script import Script
from dlbox.resources import Action, File, Later
from dlbox.steps.context import Context, Declared, Note, Step, refuse_on

_LET_THROUGH = "let through the kernel updates that have a module for the driver"
_CONF = "".join(
    f'{moment} {{ "test ! -x {paths.APT_HOOK} || DLBOX_EVENT={event} {paths.APT_HOOK} || true"; }};\n'
    for moment, event in (("APT::Update::Post-Invoke", "lists"), ("DPkg::Post-Invoke", "packages"))
)
HOOK_FILES = (paths.KERNEL_HOOK, paths.APT_HOOK)


def hook() -> Iterator[Declared]:
    """Install the hook by which apt admits each kernel update that has a module, and run it once."""
    program = owned_script(Script("installed/apt-hook").text)
    yield (script := File(paths.APT_HOOK, program, 0o755, _LET_THROUGH))
    yield (conf := File(paths.KERNEL_HOOK, owned(_CONF, "//"), description=_LET_THROUGH))
    yield Action("admit-kernels", _LET_THROUGH, Script("change/follow-lists"), due=False, after=[script, conf])


def next_boot(machine: Machine) -> Iterator[Action]:
    """Keep GRUB on an older kernel while the newest has no driver or is on trial, and let go afterwards."""
    state = machine.driver
    wanted = state.fallback_kernel.release if state.fallback_kernel else None
    if state.has_grub and wanted != state.held_on:
        description = f"keep the next boot on kernel {wanted}" if wanted else "let the newest kernel boot again"
        yield Action("next-boot", description, Script("change/follow-packages"))


def boot_once(host: Context) -> Script | Note | None:
    """For a reboot into a new kernel: the script that keeps the running one to fall back on, or why there is none."""
    state = host.machine.driver
    if not (kernel := state.newer_kernel):
        return None
    if (reason := host.lookups.why_no_trial_boot()) is not None:
        text = f"Kernel {kernel.release} cannot be tried with {state.running_kernel} to fall back on, since {reason}."
        return Note(f"{text} If it does not start, someone must choose the old one at the console.", warning=True)
    return Script("change/boot-once", kernel=kernel.release, fallback=state.running_kernel)


def end_trial(*, follows_benchmark: bool) -> Step:
    """The step that makes a kernel on trial the default. In a playbook with no benchmark, CUDA need only start."""

    def declare(host: Context) -> Iterator[Declared]:
        machine, state = host.machine, host.machine.driver
        if state.has_grub and (host.expects("reboot") or (state.trial and host.expects("benchmark"))):
            yield Later("make a new kernel the default, once it has passed")
        elif state.trial and state.trial.release == state.running_kernel and has_passed(machine):
            description = f"make kernel {state.trial.release} the default, since it has passed"
            yield Action("end-kernel-trial", description, Script("change/end-kernel-trial"))

    def has_passed(machine: Machine) -> bool:
        needs_benchmark = follows_benchmark and not obstacle(machine)
        return cuda_works(machine) and (not needs_benchmark or verdict(machine).status == "verified")

    def judge(host: Context) -> list[Note]:
        refuse_on(kernel_trial.judge(host.machine), Unhealthy)
        return []

    return Step("reboot", "reboot", declare, judge=judge)

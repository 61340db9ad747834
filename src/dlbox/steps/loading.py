"""Get the installed driver running: by loading its module in place of the old one, or by a reboot."""

from collections.abc import Iterator
from dataclasses import replace

from dlbox import programs
from dlbox.checks import live, swap
from dlbox.checks.advice import next_boot_danger
from dlbox.records.machine import Machine
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Handling, Later, Reboot
from dlbox.steps import kernels
from dlbox.steps.context import Context, Declared, Note, Obstacle, PutOff


def _load(machine: Machine, version: str, *, with_trial: bool) -> Script:
    trial = programs.source("cuda_trial") if with_trial and machine.trial else None
    return Script("change/load-driver", version=version, trial=trial)


def with_reload(handling: Handling, machine: Machine, version: str) -> Handling:
    """Have a transaction unload the old module first, and be undone unless the new one loads and starts CUDA."""
    proof = Script("change/prove-module", kernel=machine.driver.running_kernel, version=version)
    return replace(
        handling,
        before=in_turn(Script("change/unload-driver"), handling.before),
        after=in_turn(handling.after, proof, _load(machine, version, with_trial=not live.is_dead(machine))),
        recovery=Script("change/resume-driver"),
    )


def reload(host: Context) -> Action | None:
    """The action that loads the installed driver in place of another, if that can be done now."""
    machine, state = host.machine, host.machine.driver
    if not (state.library and state.has_module(state.kernel(state.running_kernel))):
        return None
    if state.loaded and swap.why_no_reload(host.lookups.situation()):
        return None
    script = in_turn(Script("change/unload-driver"), _load(machine, state.library, with_trial=False))
    return Action("load-driver", f"load driver {state.library}", script, once=True, needs_idle=True)


def reboot(host: Context, note: bytes | None = None, *, then: Later | None) -> Iterator[Declared]:
    """Reboot a host that is free to be. `note` is left on it, so that a reboot which does not help is not repeated."""
    if danger := next_boot_danger(host.machine.driver, has_cards=True):
        yield Obstacle(f"It is not rebooted, since {danger}.")
    trial = kernels.boot_once(host)
    if isinstance(trial, Note):
        yield trial
    script = Script("change/reboot", note=note, first=trial if isinstance(trial, Script) else None)
    is_last_act = host.lookups.is_controller()
    yield Reboot("reboot", "reboot", script, once=True, irreversible=True, needs_idle=True, is_last_act=is_last_act)
    if is_last_act:
        yield PutOff("The rest waits for the reboot, which is the run's last act.", stops=True)
    elif then:
        yield then


def by_any_means(host: Context) -> Iterator[Declared]:
    """Make the installed driver the loaded one, after an older one has been put back."""
    if live.should_work(host.machine):
        return
    is_loaded = Later("see that the driver is loaded", "It has still not loaded its driver.")
    if action := reload(host):
        yield from (action, is_loaded)
    elif reason := swap.why_no_reboot(host.lookups.situation()):
        text = f"Driver {host.machine.driver.library} needs a reboot, but {reason}."
        yield PutOff(text, stops=True, needs_consent=not host.settings.reboot)
    else:
        yield from reboot(host, then=is_loaded)

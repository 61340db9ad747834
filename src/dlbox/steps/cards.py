"""Persistence mode and the power limit, now and after each boot."""

from collections.abc import Iterator

from dlbox.errors import HostError
from dlbox.plan.stack import Stack
from dlbox.records.machine import Machine
from dlbox.remote.script import Script
from dlbox.resources import Action, Later
from dlbox.steps import at_boot
from dlbox.steps.context import Context, Declared, Note, PutOff, gpu_step

_PURPOSE = "set up the cards"
# When this daemon restarts, the driver lets go of an idle card, and forgets its settings.
_DAEMON = "nvidia-persistenced.service"


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    machine, watts, persistent = host.machine, host.settings.power_limit, host.settings.persistence
    if watts is None and persistent is None:
        if at_boot.is_installed(machine, "cards"):
            yield Note("The cards keep their persistence mode and power limit until the next boot.")
        yield from at_boot.service("cards", _PURPOSE, None, _DAEMON)
        return
    if watts and persistent is False:
        raise HostError("dlbox_power_limit lasts only in persistence mode, and dlbox_persistence is False. Drop one.")
    persistent = persistent is not False
    description = f"turn persistence mode {'on' if persistent else 'off'}"
    description += f", and limit each card to {watts} W" if watts else ""
    if watts:
        _require_in_range(machine, watts)
    if host.expects("driver", "reboot"):
        yield Later(description)
    elif not machine.smi.cards:
        text = f"dlbox can {description} only once the driver runs."
        yield Note(text, warning=True) if machine.simulated else PutOff(text)
    else:
        script = Script("boot/cards", persistence=int(persistent), watts=watts)
        yield from at_boot.service("cards", _PURPOSE, script, _DAEMON)
        differs = any(card.persistent != persistent for card in machine.smi.cards)
        differs |= any(watts and round(gpu.power_limit_w or 0) != watts for gpu in machine.cards)
        yield Action("cards", description, script, due=differs, irreversible=True)


def _require_in_range(machine: Machine, watts: int) -> None:
    names = machine.gpu_names
    for card in machine.smi.cards:
        name, allowed = names.get(card.address), card.power_range
        if not allowed:
            raise HostError(f"dlbox_power_limit is {watts}, but the {name} has no limit that can be set.")
        if not allowed[0] <= watts <= allowed[1]:
            raise HostError(f"dlbox_power_limit is {watts}, but the {name} takes {allowed[0]:g} to {allowed[1]:g} W.")


STEP = gpu_step("cards", "cards", _declare, reads=at_boot.READS)

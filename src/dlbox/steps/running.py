"""What the loaded driver needs in order to serve users: nvidia_uvm, Fabric Manager, and what containers read."""

from collections.abc import Iterator

from dlbox.checks import live
from dlbox.checks.in_use import jobs_on
from dlbox.plan import fabric, presence
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, Later
from dlbox.steps import at_boot
from dlbox.steps.context import Context, Declared, Obstacle, gpu_step

# Each of these is installed when a host first needs it, and kept up to date from then on.
_AT_BOOT = {
    "uvm": "load nvidia_uvm",
    "cdi": "refresh the CDI specifications",
    "device-links": "link the cards into /dev/char",
}


def _at_boot(name: str) -> Iterator[Declared]:
    return at_boot.service(name, _AT_BOOT[name], Script(f"boot/{name}"))


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    changing = not presence.has_driver(host.machine, stack.driver)
    for name in _AT_BOOT:
        if at_boot.is_installed(host.machine, name):
            yield from _at_boot(name)
    yield from _containers(host, changing)
    if stack.driver.hands_off:
        return
    yield from _fabric(host, changing)
    if not changing:
        yield from _uvm(host)


def _uvm(host: Context) -> Iterator[Declared]:
    machine = host.machine
    if live.lacks_uvm(machine):
        yield from _at_boot("uvm")
        yield Action("load-uvm", "load nvidia_uvm", Script("boot/uvm"), once=True)
    elif live.slept(machine):
        if jobs := jobs_on(machine):
            text = f"nvidia_uvm must be reloaded after the suspend, and is held by {jobs}."
            yield Obstacle(f"{text} Run again when those have ended.", passing=True)
        script = in_turn(Script("change/reload-uvm"), Script("boot/uvm"))
        yield Action("reload-uvm", "reload nvidia_uvm", script, once=True)


def _fabric(host: Context, changing: bool) -> Iterator[Declared]:
    machine, service = host.machine, host.machine.modules.fabric_service
    if not fabric.has_switch(machine):
        return
    if changing or host.expects("driver"):
        yield Later("start Fabric Manager")
    elif fabric.installed(machine):
        now = live.should_work(machine) and "active" not in service and not fabric.prerequisites_missing(machine)
        script = Script("change/start-service", service="nvidia-fabricmanager", now=now)
        yield Action("fabric-manager", "start Fabric Manager", script, due=now or "disabled" in service, once=True)


def _containers(host: Context, changing: bool) -> Iterator[Declared]:
    machine, state = host.machine, host.machine.containers
    description = _AT_BOOT["cdi"]
    if state.has_toolkit and state.has_specs and changing:
        yield Later(description)
    elif state.has_toolkit and state.stale_specs:
        # They can be written only by a driver that is loaded, which may not be until someone reboots.
        yield from _at_boot("cdi")
        files = (path + ending for path in state.stale_specs for ending in ("", ".before-dlbox"))
        script = in_turn(Script("change/watch", *files), Script("boot/cdi"))
        yield Action("cdi", description, script, due=live.should_work(machine), once=True)
    if host.expects("docker") and not state.has_toolkit:
        yield Later("link the cards into /dev/char, if containers need that")
    elif host.settings.docker and state.lacks_device_links:
        yield from _at_boot("device-links")
        yield Action("device-links", "link the cards into /dev/char", Script("boot/device-links"), once=True)


STEP = gpu_step("services", "services", _declare, reads=at_boot.READS)

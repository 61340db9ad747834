"""What servers and containers need besides the driver."""

from collections.abc import Iterator

from dlbox import paths, versions
from dlbox.checks import DEPLOY, Deploy, Finding, Fix, Severity, live
from dlbox.plan import fabric, vendors
from dlbox.records.machine import Machine
from dlbox.settings import Settings

_PREREQUISITES = {"nvlsm": "install NVIDIA's package nvlsm", "ib_umad": "load the module ib_umad, now and at each boot"}


def judge(machine: Machine, settings: Settings) -> Iterator[Finding]:
    yield from _fabric(machine, settings)
    yield from _containers(machine, settings)


def _fabric(machine: Machine, settings: Settings) -> Iterator[Finding]:
    driver, manager, service = machine.driver.library, fabric.installed(machine), machine.modules.fabric_service
    hands_off = vendors.why_hands_off(machine, settings)
    fix: Fix = "Tell whoever looks after the driver." if hands_off else DEPLOY
    if not (driver and fabric.is_needed(machine)):
        return
    if manager and versions.upstream(manager.version) != driver:
        message = f"{manager.name} is {versions.upstream(manager.version)}, and starts only with that very driver."
        severity: Severity = "error" if fabric.has_switch(machine) or live.is_dead(machine) else "warning"
        yield Finding("fabric-manager", severity, f"{message} The driver is {driver}.", fix)
    elif not (manager or service):
        yield Finding(
            "fabric-manager", "error", "The cards are joined by an NVSwitch, and have no Fabric Manager.", fix
        )
    elif fabric.has_switch(machine) and live.should_work(machine) and service and "active" not in service:
        again = "If it stops again, see `sudo journalctl -u nvidia-fabricmanager`."
        fix = f"{fix} {again}" if hands_off else Deploy(then=again)
        if missing := fabric.prerequisites_missing(machine):
            fix = f"On this board it cannot start until you {' and '.join(_PREREQUISITES[name] for name in missing)}."
        yield Finding("fabric-manager", "error", f"Fabric Manager's service is {' and '.join(service)}.", fix)


def _containers(machine: Machine, settings: Settings) -> Iterator[Finding]:
    state = machine.containers
    fix: Fix
    for spec, gone in state.stale_specs.items():
        fix = DEPLOY if live.should_work(machine) else "It is written again once the new driver is loaded."
        fix = fix if state.has_toolkit else "Install the NVIDIA Container Toolkit, or delete that file."
        yield Finding("cdi-stale", "warning", f"{spec} names {gone}, which is gone, so GPU containers fail.", fix)
    yield from docker_failure(machine, settings)
    deploy = DEPLOY if settings.docker else "Set dlbox_docker = True, and run `dlbox deploy`."
    if state.uses_systemd_cgroups and state.lacks_device_links:
        message = "/dev/char has no links to the cards, so a reload of systemd takes them from --device containers."
        yield Finding("device-links-missing", "warning", message, deploy)
    if state.uses_systemd_cgroups:
        message = "systemd runs Docker's cgroups, so any reload of systemd takes the cards from --gpus containers."
        fix = (
            "Give Docker the option native.cgroupdriver=cgroupfs, as dlbox_docker does where nothing else is chosen, "
            "or start containers through CDI, with --device nvidia.com/gpu=all."
        )
        yield Finding("container-cgroups", "info" if state.has_specs else "warning", message, fix)
    for rule in state.bad_settings:
        yield Finding("container-runtime", "warning", f"In {rule.place}, {rule.text}.", "Correct that setting.")
    if state.other_engine:
        message = f"Docker here is {state.other_engine}. dlbox neither sets that up nor adds a second engine."
        fix = "Give it the GPUs by its own manual, or remove it for dlbox_docker to install the usual one."
        is_in_the_way = settings.docker and not has_own_engine(machine)
        yield Finding("docker-other", "warning" if is_in_the_way else "info", message, fix)


def docker_failure(machine: Machine, settings: Settings) -> Iterator[Finding]:
    if failure := machine.containers.daemon_failure:
        fix = "Mend that, and run `sudo systemctl restart docker`."
        if "both as a flag and in the configuration file" in failure:
            fix = f"Keep that setting in {paths.DOCKER_CONF} or in Docker's unit, not in both. Then restart Docker."
        severity: Severity = "error" if settings.docker else "warning"
        yield Finding("docker-failed", severity, f'Docker does not start. Its log says: "{failure}"', fix)


def has_own_engine(machine: Machine) -> bool:
    """Whether the packaged Docker is in use. A rootless one comes from the same package, with its daemon off."""
    return machine.containers.daemon_runs and any(map(machine.has, ("docker-ce", "docker.io")))

"""A script of remote/boot that systemd runs at every boot, for what the driver forgets."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.configuration.marks import owned
from dlbox.records.machine import Machine
from dlbox.records.reads import Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, File, Link, Resource

READS = Reads(files=(f"{paths.AT_BOOT}/*", f"{paths.UNITS}/dlbox-*"), links=(f"{paths.UNITS}/*.wants/dlbox-*",))
_UNIT = """\
[Unit]
Description=dlbox: {purpose}
After=systemd-modules-load.service nvidia-persistenced.service
Before=docker.service containerd.service

[Service]
Type=oneshot
RemainAfterExit={remains}
ExecStart={script}
# A driver that hangs must not hold up Docker and the rest of the boot for good.
TimeoutStartSec=60
TimeoutStopSec=5

[Install]
WantedBy={wanted_by}
"""


def is_installed(machine: Machine, name: str) -> bool:
    return paths.boot_script(name) in machine.files


def service(name: str, purpose: str, script: Script | None, again_with: str | None = None) -> Iterator[Resource]:
    """
    A service that runs a script at each boot, or with no script, its removal. `again_with` is a unit at each start of
    which it runs too.
    """
    unit, path = f"{paths.UNITS}/dlbox-{name}.service", paths.boot_script(name)
    wanted_by = ["multi-user.target", again_with] if again_with else ["multi-user.target"]
    links = [f"{paths.UNITS}/{other}.wants/dlbox-{name}.service" for other in wanted_by]
    if not script:
        description = f"no longer {purpose} at boot"
        yield from (Link(link, None, description) for link in links)
        yield from (File(one, None, description=description) for one in (unit, path))
        return
    description = f"{purpose} at each boot"
    text = _UNIT.format(
        purpose=purpose, script=path, remains="no" if again_with else "yes", wanted_by=" ".join(wanted_by)
    )
    yield File(path, b"#!/bin/sh -e\n" + owned(script.text), 0o755, description)
    definition = [File(unit, owned(text), description=description), *(Link(link, unit, description) for link in links)]
    yield from definition
    if again_with:
        yield Action(
            f"reload-systemd:{name}", description, Script("change/reload-systemd"), due=False, after=definition
        )

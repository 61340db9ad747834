"""A script of remote/boot that systemd runs at every boot, for what the driver forgets."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.plan.apt_files import owned
from dlbox.remote.script import Script
from dlbox.resources import File, Link, Resource

_UNIT = """\
[Unit]
Description=dlbox: {purpose}
After=systemd-modules-load.service nvidia-persistenced.service
Before=docker.service containerd.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={script}

[Install]
WantedBy=multi-user.target
"""


def service(name: str, purpose: str, script: Script | None) -> Iterator[Resource]:
    """With no script, there should be no such service."""
    unit, path = f"{paths.UNITS}/dlbox-{name}.service", paths.boot_script(name)
    link = f"{paths.UNITS}/multi-user.target.wants/dlbox-{name}.service"
    if script:
        description = f"{purpose} at each boot"
        yield File(path, b"#!/bin/sh -e\n" + owned(script.text), 0o755, description)
        yield File(unit, owned(_UNIT.format(purpose=purpose, script=path)), description=description)
        yield Link(link, unit, description)
    else:
        description = f"no longer {purpose} at boot"
        yield from (Link(link, None, description), *(File(one, None, description=description) for one in (unit, path)))

"""The pyinfra connector `@sandbox`."""

import os
from collections.abc import Iterator
from typing import Any

from pyinfra.api.exceptions import ConnectError
from pyinfra.connectors.ssh import SSHConnector

from dlbox.sandbox import SandboxError


class SandboxConnector(SSHConnector):
    """
    A disposable Debian workstation with simulated GPUs. Its disk is kept between runs; unless it was
    started with `dlbox sandbox start`, it runs only as long as pyinfra does.

    .. code:: python

        hosts = [("@sandbox/ws1", {"dlbox_sandbox_hardware": "titanv-1060", "dlbox_sandbox_os": "debian12"})]
    """

    @staticmethod
    def make_names_data(name: str | None = None) -> Iterator[tuple[str, dict[str, Any], list[str]]]:
        yield f"@sandbox/{name or 'default'}", {"_sudo": True}, ["@sandbox"]

    def connect(self) -> None:
        # pyinfra imports every connector on every run, so the rest is loaded only when it is used.
        from dlbox.sandbox.host import Sandbox
        from dlbox.sandbox.image import USER

        try:
            sandbox = Sandbox(self.host.name.partition("/")[2])
            sandbox.start(
                self.host.data.get("dlbox_sandbox_os"),
                self.host.data.get("dlbox_sandbox_hardware"),
                tied=True,
                say=self.host.log,
            )
        except (SandboxError, OSError) as error:
            raise ConnectError(str(error)) from error
        self.data["ssh_hostname"] = "127.0.0.1"
        self.data["ssh_port"] = sandbox.port
        self.data["ssh_user"] = USER
        self.data["ssh_key"] = str(sandbox.folder / "key")
        self.data["ssh_known_hosts_file"] = str(sandbox.folder / "known_hosts")
        self.data["ssh_strict_host_key_checking"] = "yes"
        self.data["ssh_config_file"] = os.devnull
        super().connect()

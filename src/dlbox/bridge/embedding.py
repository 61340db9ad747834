"""The stages of the pyinfra command, from loading an inventory to executing, for dlbox's own commands to go through."""

import io
import logging
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pyinfra
from pyinfra.api import Config, Host, Inventory, State
from pyinfra.api.exceptions import ConnectError, PyinfraError
from pyinfra.api.state import StateStage
from pyinfra.connectors.base import host_to_connector_data
from pyinfra.context import ctx_config, ctx_inventory, ctx_state

from dlbox.bridge import compat
from dlbox.text import decode_saved


def _spare_the_others(host: Host) -> None:
    """One host's bad SSH data would end the run for all. Instead, that host alone fails when it is connected to."""
    if isinstance(port := host.data.get("ssh_port"), str) and port.strip().isdecimal():
        host.data.ssh_port = int(port)
    try:
        host_to_connector_data(host.connector_cls.data_cls, host.connector_cls.data_meta, host.data)
    except PyinfraError as error:
        cause = str(error).replace("::", ":")

        def refuse(*_: object) -> None:
            raise ConnectError(cause)

        host.connector_cls = type("Unusable", (host.connector_cls,), {"__init__": lambda *_: None, "connect": refuse})


def load_inventory(
    name: str, data: Mapping[str, Any], config_file: str | None, folder: str
) -> tuple[State, Inventory, Config]:
    """Load it as the pyinfra command does, short of `State.init`, but take files as any editor saves them."""
    import pyinfra_cli.inventory
    import pyinfra_cli.util
    from pyinfra_cli.inventory import make_inventory
    from pyinfra_cli.util import exec_file

    for module in (pyinfra_cli.inventory, pyinfra_cli.util):
        vars(module)["open"] = lambda path, encoding: io.StringIO(decode_saved(Path(path).read_bytes()))
    state, config = State(), Config()
    compat.keep_inventory_name(state, name)
    state.cwd = folder
    ctx_state.set(state)
    ctx_config.set(config)
    if config_file:
        exec_file(config_file)
    inventory = make_inventory(name, cwd=folder, override_data=dict(data))
    ctx_inventory.set(inventory)
    for host in inventory:
        _spare_the_others(host)
    return state, inventory, config


def prepare_playbook(host: Host, path: str) -> None:
    """Add a playbook's operations for one host, as the pyinfra command does."""
    from pyinfra_cli.util import exec_file

    compat.pose_as_command_line()
    sys.dont_write_bytecode = True
    if host.state.cwd not in sys.path:
        sys.path.append(str(host.state.cwd))
    host.state.current_stage, host.state.current_deploy_filename = StateStage.Prepare, path
    exec_file(path)


def take_part(state: State, hosts: Iterable[Host]) -> None:
    """Make these the hosts of the run, as pyinfra does with those that it has connected to."""
    state.limit_hosts, state.active_hosts = list(hosts), set()
    for host in state.limit_hosts:
        state.activate_host(host)


def execute(state: State) -> None:
    """Run the operations that have been added. It raises PyinfraError if too many hosts fail."""
    from pyinfra.api.operations import run_ops

    state.current_stage = StateStage.Execute
    run_ops(state)


@cache
def log_only_what_operations_say() -> None:
    """Print what pyinfra logs of a playbook's own operations, such as a diff or an error, without its commentary."""
    from pyinfra_cli.log import setup_logging

    setup_logging(logging.INFO)
    commentary = ("connect", "log_operation_start", "run_host_op", "log_error_or_warning")

    def is_shown(record: logging.LogRecord) -> bool:
        is_result = record.funcName == "_run_host_op" and record.levelno < logging.WARNING
        return not is_result and record.funcName not in commentary

    pyinfra.logger.addFilter(is_shown)

"""
Read and set the parts of a run's state that pyinfra does not promise to keep. tests/unit/test_compat.py holds each to
its contract.
"""

import gc
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import gevent
import gevent.subprocess
import pyinfra
from pyinfra.api import Host, State, StringCommand
from pyinfra.api.arguments import CONNECTOR_ARGUMENT_KEYS, pop_global_arguments
from pyinfra.api.exceptions import PyinfraError
from pyinfra.connectors import util
from pyinfra.context import ctx_config, ctx_host

_inventory_names: dict[State, str] = {}
_is_posing = False

# The command has just made a great many objects that last for good. Unless they are set aside, Python goes through
# them again and again while dlbox is imported. It must not be done before gevent has looked among them for locks.
if pyinfra.is_cli:
    gc.freeze()


def current_host() -> Host:
    """The host itself. `pyinfra.host` is only a proxy, which means another host in another greenlet."""
    host: Host | None = ctx_host.get()
    assert host is not None, "dlbox's operations are called inside a playbook"
    return host


def is_command_line() -> bool:
    return bool(pyinfra.is_cli) and not _is_posing


def pose_as_command_line() -> None:
    """Have pyinfra take itself for the command, since only then does it put a playbook's operations in order."""
    global _is_posing
    pyinfra.is_cli = _is_posing = True


@cache
def _flags() -> Mapping[str, Any]:
    """The pyinfra command's flags. They are not in the state, so they are parsed again."""
    if not is_command_line():
        return {}
    from pyinfra_cli.cli import cli

    return dict(cli.make_context("pyinfra", sys.argv[1:], resilient_parsing=True).params)


def keep_inventory_name(state: State, name: str) -> None:
    _inventory_names[state] = name


def inventory_name(state: State) -> str | None:
    return _inventory_names.get(state) or _flags().get("inventory")


def named_groups(host: Host) -> tuple[str, ...]:
    """The groups that the inventory names. pyinfra adds "all", one named after the file, and one for the connector."""
    stem, named = Path(inventory_name(host.state) or "").stem, []
    for group in dict.fromkeys(host.groups):
        is_automatic = group == stem and len(host.inventory.get_group(group)) == len(host.inventory)
        named += [] if group == "all" or group.startswith("@") or is_automatic else [group]
    return tuple(named or ["all"])


def is_dry_run() -> bool:
    """Whether the pyinfra command will execute nothing: it has --dry, or --json without -y."""
    flags = _flags()
    return bool(flags.get("dry") or (flags.get("json_output") and not flags.get("yes")))


def is_verbose() -> bool:
    return bool(_flags().get("verbosity"))


def detect_changes(state: State, *, detects: bool = True) -> None:
    """Whether operations are previewed as they are added. pyinfra's -y turns that off, even under --dry."""
    state.check_for_changes = detects


def operation_arguments(host: Host, op_hash: str | None = None) -> Mapping[str, Any]:
    """The global arguments of an operation, by default the one whose generator is running."""
    if op_hash:
        return host.state.get_op_data_for_host(host, op_hash).global_arguments
    return host.current_op_global_arguments or {}


def connector_arguments(host: Host) -> dict[str, Any]:
    """The connector's arguments in force, such as `_env` and `_sudo_password`, inside an operation or outside."""
    given = operation_arguments(host) or pop_global_arguments(host.state, host, {})[0]
    return {key: value for key, value in given.items() if key in CONNECTOR_ARGUMENT_KEYS}


def sudo_password(host: Host, arguments: Mapping[str, Any]) -> str | None:
    """The password that was given, or else the one that was typed at pyinfra's prompt."""
    password: str | None = arguments.get("_sudo_password") or host.connector_data.get("prompted_sudo_password")
    return password


def keep_sudo_password(host: Host, password: str | None) -> None:
    """Store the password as if it had been typed at pyinfra's prompt."""
    host.connector_data["prompted_sudo_password"] = password


def command_line(command: str, arguments: Mapping[str, Any]) -> str:
    """A command as pyinfra would hand it to sudo, with `_chdir` and the shell put around it."""
    return str(util.make_unix_command(StringCommand(command), _chdir=arguments.get("_chdir")).get_raw_value())


def has_lost_connection(host: Host) -> bool:
    client = getattr(host.connector, "client", None)
    return client is not None and not (client.get_transport() and client.get_transport().is_active())


def is_executing_on(host: Host) -> bool:
    return host.executing_op_hash is not None


def count_operations(host: Host) -> int:
    """How many operations the playbook has added so far."""
    return len(host.op_hash_order)


def name_of(state: State, op_hash: str) -> str:
    return ", ".join(sorted(state.get_op_meta(op_hash).names))


def changing_operations(host: Host) -> list[str]:
    """The names of the operations that would change the host."""
    state = host.state
    changing = (op_hash for op_hash, data in state.ops[host].items() if data.operation_meta.will_change)
    return [name_of(state, op_hash) for op_hash in changing]


def operations_that_changed(host: Host) -> list[str]:
    """The names of the operations that have changed the host."""
    state = host.state
    metas = ((op_hash, data.operation_meta) for op_hash, data in state.ops[host].items())
    changed = (op_hash for op_hash, meta in metas if meta.is_complete() and meta.did_change())
    return [name_of(state, op_hash) for op_hash in changed]


def mark_failed(host: Host) -> None:
    """Count the host as failed in the exit status. `State.fail_hosts` would end the run, and --no-wait skips it."""
    host.state.failed_hosts.add(host)
    # Under --no-wait a host's greenlet then ends in this error, for which gevent would print a traceback.
    hub = gevent.get_hub()
    hub.NOT_ERROR = (*hub.NOT_ERROR, PyinfraError)


def hang_up(host: Host) -> None:
    """Close the socket. pyinfra's own disconnect leaves it open, and first talks to a host that may not answer."""
    # paramiko logs a traceback for each connection that fails.
    logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)
    util.clear_askpass_cache(host)
    if client := getattr(host.connector, "client", None):
        client.close()
        gevent.sleep(0.01)  # lets whatever was reading from it end


@contextmanager
def on(host: Host) -> Iterator[None]:
    with ctx_config.use(host.state.config.copy()), ctx_host.use(host):
        yield

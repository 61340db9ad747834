"""
The uses of names that pyinfra does not promise to keep, apart from those in passwords.py. tests/unit/test_compat.py
holds each to its contract.
"""

import gc
import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from getpass import getpass
from pathlib import Path
from typing import Any

import click
import gevent
import gevent.subprocess
import paramiko.file
import pyinfra
from pyinfra.api import Config, Host, Inventory, State, StringCommand
from pyinfra.api.arguments import CONNECTOR_ARGUMENT_KEYS, pop_global_arguments
from pyinfra.api.exceptions import ConnectError, PyinfraError
from pyinfra.api.state import StateStage
from pyinfra.connectors import util
from pyinfra.connectors.base import host_to_connector_data
from pyinfra.context import ctx_config, ctx_host, ctx_inventory, ctx_state

from dlbox.text import decode_saved

# pyinfra knows these words only with "sudo-rs:" before them. Ubuntu 26.04 installs it as sudo.
_SUDO_RS = "sudo: interactive authentication is required"
_may_prompt = ContextVar("may_prompt", default=True)
_is_apart = ContextVar("is_apart", default=False)
_inventory_names: dict[State, str] = {}
# pyinfra orders a playbook's operations only if it takes itself for the command, so dlbox's own commands tell it so.
_is_posing = False


# The command has just made a great many objects that last for good. Unless they are set aside, Python goes through
# them again and again while dlbox is imported. It must not be done before gevent has looked among them for locks.
if pyinfra.is_cli:
    gc.freeze()

# paramiko gives up on a command's output at the first byte that is not UTF-8, which a login script may well print.
paramiko.file.u = lambda line: line.decode(errors="replace")  # type: ignore[attr-defined]


class PasswordNeeded(Exception):
    pass


def current_host() -> Host:
    """`pyinfra.host` is only a proxy, which means another host in another greenlet."""
    host: Host | None = ctx_host.get()
    assert host is not None, "dlbox's operations are called inside a playbook"
    return host


def is_command_line() -> bool:
    return bool(pyinfra.is_cli) and not _is_posing


@cache
def _flags() -> Mapping[str, Any]:
    """Those of the pyinfra command. They are not in the state, so they are parsed again."""
    if not is_command_line():
        return {}
    from pyinfra_cli.cli import cli

    return dict(cli.make_context("pyinfra", sys.argv[1:], resilient_parsing=True).params)


def inventory_name(state: State) -> str | None:
    return _inventory_names.get(state) or _flags().get("inventory")


def named_groups(host: Host) -> tuple[str, ...]:
    """pyinfra also puts every host in "all", in a group named after the file, and in one for its connector."""
    stem, named = Path(inventory_name(host.state) or "").stem, []
    for group in dict.fromkeys(host.groups):
        is_automatic = group == stem and len(host.inventory.get_group(group)) == len(host.inventory)
        named += [] if group == "all" or group.startswith("@") or is_automatic else [group]
    return tuple(named or ["all"])


def end_with(state: State, status: Callable[[], int], why_empty: Callable[[], str | None]) -> None:
    """
    Have the pyinfra command exit with that status. It knows only 0 and 1. A run that has lost all of its hosts ends
    with the words of `why_empty`, if it has any, and not with pyinfra's error.
    """
    from pyinfra_cli import cli as command_line
    from pyinfra_cli.exceptions import CliError

    class Ending(CliError):  # type: ignore[misc]
        def show(self, file: object = None) -> None:
            pyinfra.logger.warning(f"--> {self}")

    def ending(words: str, code: int) -> Ending:
        error = Ending(words)
        error.exit_code = code
        return error

    original: Callable[..., None] = partial(State.fail_hosts, state)

    def fail_hosts(*arguments: Any, **options: Any) -> None:
        try:
            original(*arguments, **options)
        except PyinfraError as error:
            if not state.active_hosts and (said := why_empty()):
                raise ending(said, status()) from None
            raise CliError(str(error)) from None

    def ask() -> str:
        """pyinfra takes only an empty line for a yes, and would take that from a pipe."""
        if not sys.stdin.isatty():
            click.echo(err=True)
            raise ending("There is no terminal to ask on, so it ends here. To go on without asking, pass -y.", 2)
        with suppress(EOFError):
            answer = input()
            return "" if answer.strip().lower() in ("y", "yes") else answer
        return "end of input"

    state.fail_hosts = fail_hosts  # type: ignore[method-assign]
    vars(command_line).update(_exit=lambda: sys.exit(status()), input=ask)


def is_dry_run() -> bool:
    """With --json and no -y, nothing is executed either."""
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
    """Those in force, such as `_env` and `_sudo_password`, inside an operation or outside."""
    given = operation_arguments(host) or pop_global_arguments(host.state, host, {})[0]
    return {key: value for key, value in given.items() if key in CONNECTOR_ARGUMENT_KEYS}


def sudo_password(host: Host, arguments: Mapping[str, Any]) -> str | None:
    """The one that was given, or else the one that was typed at pyinfra's prompt."""
    password: str | None = arguments.get("_sudo_password") or host.connector_data.get("prompted_sudo_password")
    return password


def keep_sudo_password(host: Host, password: str | None) -> None:
    """As if it had been typed at pyinfra's prompt."""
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
    """How many the playbook has added so far."""
    return len(host.op_hash_order)


def name_of(state: State, op_hash: str) -> str:
    return ", ".join(sorted(state.get_op_meta(op_hash).names))


def changing_operations(host: Host) -> list[str]:
    """The names of those that would change the host."""
    state = host.state
    changing = (op_hash for op_hash, data in state.ops[host].items() if data.operation_meta.will_change)
    return [name_of(state, op_hash) for op_hash in changing]


def operations_that_changed(host: Host) -> list[str]:
    """The names of those that have changed the host."""
    state = host.state
    metas = ((op_hash, data.operation_meta) for op_hash, data in state.ops[host].items())
    changed = (op_hash for op_hash, meta in metas if meta.is_complete() and meta.did_change())
    return [name_of(state, op_hash) for op_hash in changed]


def mark_failed(host: Host) -> None:
    """For the exit status. `State.fail_hosts` would end the run, and --no-wait never calls it."""
    host.state.failed_hosts.add(host)
    # Under --no-wait a host's greenlet then ends in this error, for which gevent would print a traceback.
    hub = gevent.get_hub()
    hub.NOT_ERROR = (*hub.NOT_ERROR, PyinfraError)


def _getpass(prompt: str) -> str:
    if not _may_prompt.get():
        raise PasswordNeeded
    return getpass(prompt)


@contextmanager
def sudo_prompts(allowed: bool) -> Iterator[None]:
    """pyinfra's prompt blocks every host, or ends the run in EOFError. Other people's operations still get it."""
    util.getpass = _getpass  # type: ignore[assignment]
    if _SUDO_RS not in util.SUDO_PASSWORD_REQUIRED_LINES:
        util.SUDO_PASSWORD_REQUIRED_LINES += (_SUDO_RS,)  # type: ignore[assignment]
    token = _may_prompt.set(allowed)
    try:
        yield
    finally:
        _may_prompt.reset(token)


@contextmanager
def apart_from_terminal() -> Iterator[None]:
    """
    Run the commands of @local in a session of their own, as SSH does. Otherwise Ctrl-C, or closing the window, would
    reach dpkg in the middle of a change.
    """
    vars(util)["Popen"] = _popen
    token = _is_apart.set(True)
    try:
        yield
    finally:
        _is_apart.reset(token)


def _popen(*arguments: Any, **options: Any) -> Any:
    return gevent.subprocess.Popen(*arguments, start_new_session=_is_apart.get(), **options)


def hang_up(host: Host) -> None:
    """pyinfra's own disconnect leaves the socket open, and first talks to a host that may not answer."""
    # paramiko logs a traceback for each connection that fails.
    logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)
    util.clear_askpass_cache(host)
    if client := getattr(host.connector, "client", None):
        client.close()
        gevent.sleep(0.01)  # lets whatever was reading from it end


@cache
def judge_host_keys_with(destination: Callable[..., Any]) -> None:
    """Have each connection, a jump host's too, take its known keys and its policy from a `host_keys.Destination`."""
    from pyinfra.connectors import ssh
    from pyinfra.connectors.sshuserclient import client

    ssh.connector_data_meta["ssh_strict_host_key_checking"].default = None
    pyinfras: Callable[..., None] = client.SSHClient.connect
    paramikos: Callable[..., None] = paramiko.SSHClient.connect
    names = ("config_file", "known_hosts_file", "strict_host_key_checking")

    def before_settings(self: Any, hostname: str, **given: Any) -> None:
        config, known_hosts, strictness = (given.get(f"_pyinfra_ssh_{name}") for name in names)
        if not (known_hosts and strictness == "yes"):
            self.dlbox_judge = destination(
                hostname, given.get("port"), given.get("username"), config, known_hosts, strictness
            )
            given |= {"_pyinfra_ssh_known_hosts_file": os.devnull, "_pyinfra_ssh_strict_host_key_checking": "yes"}
        pyinfras(self, hostname, **given)

    def before_connecting(self: Any, hostname: str, port: int = 22, *more: Any, **given: Any) -> None:
        if judge := getattr(self, "dlbox_judge", None):
            self._host_keys = judge.known_keys(hostname if int(port) == 22 else f"[{hostname}]:{port}")
            self.set_missing_host_key_policy(judge)
        paramikos(self, hostname, port, *more, **given)

    client.SSHClient.connect = before_settings  # type: ignore[method-assign,assignment]
    paramiko.SSHClient.connect = before_connecting  # type: ignore[method-assign]


@cache
def explain_failures_with(why_unreachable: Callable[[BaseException | None], str | None]) -> None:
    """Have a host that cannot be reached fail in these words, where there are any."""
    from pyinfra.connectors.ssh import SSHConnector

    original = SSHConnector.connect

    def connect(self: Any) -> None:
        try:
            original(self)
        except ConnectError as error:
            raise ConnectError(why_unreachable(error.__context__) or str(error)) from None

    SSHConnector.connect = connect  # type: ignore[method-assign]


@cache
def allow_commas_in_limit() -> None:
    """Have the pyinfra command read `--limit ws1,ws2` as dlbox does."""
    from pyinfra_cli import cli as command_line

    original = command_line._get_inventory_pattern_matches

    def matches(inventory: Inventory, patterns: Iterable[str], option: str) -> Any:
        return original(inventory, [name for given in patterns for name in given.replace(",", " ").split()], option)

    vars(command_line)["_get_inventory_pattern_matches"] = matches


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
    """As the pyinfra command does it, short of `State.init`, but with files as any editor saves them."""
    import pyinfra_cli.inventory
    import pyinfra_cli.util
    from pyinfra_cli.inventory import make_inventory
    from pyinfra_cli.util import exec_file

    for module in (pyinfra_cli.inventory, pyinfra_cli.util):
        vars(module)["open"] = lambda path, encoding: io.StringIO(decode_saved(Path(path).read_bytes()))
    state, config = State(), Config()
    _inventory_names[state] = name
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


@contextmanager
def on(host: Host) -> Iterator[None]:
    with ctx_config.use(host.state.config.copy()), ctx_host.use(host):
        yield


def prepare_playbook(host: Host, path: str) -> None:
    """Add a playbook's operations for one host, as the pyinfra command does."""
    from pyinfra_cli.util import exec_file

    global _is_posing
    pyinfra.is_cli = _is_posing = sys.dont_write_bytecode = True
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

"""What dlbox relies on in pyinfra beyond its documented names. No command is run: the host is never connected."""

import ast
import subprocess
import sys

import pytest

from shared import ROOT

PUBLIC = {
    "pyinfra": {"logger"},
    "pyinfra.api": None,
    "pyinfra.api.exceptions": None,
    "pyinfra.api.operation": {"OperationMeta"},
}
START = """
from dlbox.bridge import patches, embedding, inventories, compat
from pyinfra.api import operation
(host,) = inventories.load("127.0.0.1", {"_env": {"A": "1"}}, "secret")
"""


def holds(code, tmp_path):
    """Assert that the code runs, in a process of its own, since pyinfra's command line patches the standard library."""
    done = subprocess.run([sys.executable, "-c", START + code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_only_the_modules_that_the_manual_names_use_private_names():
    # A connector is pyinfra's documented way to add a kind of host.
    allowed = ("compat.py", "embedding.py", "patches.py", "passwords.py", "connector.py")
    for path in (ROOT / "src/dlbox").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            module = node.module or "" if isinstance(node, ast.ImportFrom) else ""
            if module.startswith("pyinfra") and path.name not in allowed:
                names = {one.name for one in node.names}
                assert module in PUBLIC and names <= (PUBLIC[module] or names), path


def test_connector_arguments_come_from_the_data_and_the_configuration(tmp_path):
    holds(
        """
found = compat.connector_arguments(host)
assert (found["_env"], found["_sudo_password"]) == ({"A": "1"}, "secret") and "_if" not in found
""",
        tmp_path,
    )


def test_a_playbook_is_prepared_and_its_operations_are_counted_and_named(tmp_path):
    (tmp_path / "site.py").write_text(
        """
from pyinfra import host
from pyinfra.api import operation
from dlbox.bridge import compat

@operation()
def step(commands):
    assert compat.operation_arguments(compat.current_host())["_retries"] == 3
    yield from commands

step(["true"], name="acts", _retries=3)
step([], name="rests", _retries=3)
"""
    )
    holds(
        """
host.state.check_for_changes = False
compat.detect_changes(host.state)
assert host.state.should_check_for_changes()
with compat.on(host):
    embedding.prepare_playbook(host, "site.py")
    assert (compat.count_operations(host), compat.changing_operations(host)) == (2, ["acts"])
assert compat.operation_arguments(host, host.op_hash_order[0])["_ignore_errors"] is False
""",
        tmp_path,
    )


@pytest.mark.parametrize(("flags", "dry"), [("--dry -y", True), ("--json", True), ("--json -y", False), ("", False)])
def test_a_dry_run_is_told_from_the_flags(tmp_path, flags, dry):
    argv = ["pyinfra", *flags.split(), "inventory.py", "site.py"]
    holds(
        f"import pyinfra, sys; pyinfra.is_cli = True; sys.argv = {argv}; assert compat.is_dry_run() is {dry}", tmp_path
    )


@pytest.mark.parametrize("said", ["sudo: a password is required", "sudo: interactive authentication is required"])
def test_sudos_prompt_can_be_forbidden(tmp_path, said):
    holds(
        f"""
from pyinfra.connectors.util import CommandOutput, OutputLine, execute_command_with_sudo_retry
try:
    with patches.sudo_prompts(allowed=False):
        execute_command_with_sudo_retry(host, {{}}, lambda: (1, CommandOutput([OutputLine("stderr", {said!r})])))
except patches.PasswordNeeded:
    raise SystemExit(0)
raise SystemExit("it went on")
""",
        tmp_path,
    )


def test_a_failed_host_sets_the_exit_status_and_a_hang_up_closes_the_client(tmp_path):
    holds(
        """
from unittest.mock import Mock
from pyinfra_cli.cli import _exit
assert hasattr(host.connector, "client")
host.connector.client = client = Mock()
compat.hang_up(host)
client.close.assert_called_once()
compat.mark_failed(host)
try:
    _exit()
except SystemExit as status:
    assert status.code == 1
""",
        tmp_path,
    )


def test_debugging_shows_no_secret(tmp_path):
    (tmp_path / "config.py").write_text("from dlbox.connections import use_safe_defaults\nuse_safe_defaults()\n")
    (tmp_path / "inventory.py").write_text("hosts = []")
    (tmp_path / "group_data").mkdir()
    (tmp_path / "group_data/all.py").write_text("dlbox_proxy = 'http://a:hunter2@b'\nkeys = {'_env': {'A': 'hunter2'}}")
    (tmp_path / "site.py").write_text("")
    pyinfra = [sys.executable, "-m", "pyinfra", "--debug", "-y", "inventory.py", "site.py"]
    said = subprocess.run(pyinfra, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "dlbox_proxy" in said and "hunter2" not in said

"""The `dlbox` command. Each subcommand imports what it needs when it runs, so that --help is instant."""

import signal
import sys

import click

from dlbox.cli.bench import bench
from dlbox.cli.changing import prune, undo, unmanage
from dlbox.cli.completion import completion
from dlbox.cli.deploy import deploy
from dlbox.cli.doctor import doctor
from dlbox.cli.freeze import freeze
from dlbox.cli.history import history
from dlbox.cli.init import init
from dlbox.cli.plan import plan
from dlbox.cli.report import report
from dlbox.cli.sandbox import sandbox
from dlbox.cli.status import status
from dlbox.cli.update import update

_LOOKING = (bench, doctor, freeze, history, plan, report, status)
_CHANGING = (deploy, prune, undo, unmanage, update)


@click.group(
    commands=[*_LOOKING, *_CHANGING, completion, init, sandbox],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pyinfra-dlbox")
def main() -> None:
    """
    Provision GPU workstations for deep learning.

    \b
    This machine:  dlbox deploy @local --torch
    A fleet:       dlbox init lab --hosts ws1,ws2,ws3 --torch && cd lab && dlbox deploy

    In a lab's folder, leave INVENTORY out. Elsewhere it is a pyinfra inventory, or hosts with commas between them.

    Exit status: 0 fine, 1 a host has an error, 2 bad usage, 3 drift or a host that waits, 130 interrupted.
    \f
    Each command's JSON is `{"format": 1, "hosts": {NAME: ...}}`. An error outranks a host that waits.

    A lab's folder is the present one if that has an `inventory.py`, or else the nearest above it that `dlbox init` has
    made. Commands run there, so paths in settings are relative to it, and they read its `config.py`. In the place of
    INVENTORY, the name of one of its hosts or groups means the same as after `--limit`.

    On a terminal, dlbox asks once for sudo's password, for all the hosts that want one. One bad host does not stop the
    others. One that does not connect is given up after pyinfra's `CONNECT_TIMEOUT` of 10 s, and one that answers with
    more than 16 MiB at once.
    """
    signal.signal(signal.SIGINT, lambda *_: sys.exit(130))

"""The `dlbox` command. Each subcommand imports what it needs when it runs, so that --help is instant."""

import signal
import sys

import click

from dlbox.cli.bench import bench
from dlbox.cli.changing import prune, undo, unmanage
from dlbox.cli.doctor import doctor
from dlbox.cli.freeze import freeze
from dlbox.cli.history import history
from dlbox.cli.init import init
from dlbox.cli.plan import plan
from dlbox.cli.report import report
from dlbox.cli.sandbox import sandbox
from dlbox.cli.status import status
from dlbox.cli.update import update


@click.group(
    commands=[bench, doctor, freeze, history, init, plan, prune, report, sandbox, status, undo, unmanage, update],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pyinfra-dlbox")
def main() -> None:
    """
    Provision GPU workstations for deep learning. To deploy: pyinfra inventory.py deploys/dl_box.py

    Exit status: 0 fine, 1 a host has an error, 2 bad usage, 3 drift or a host that waits, 130 interrupted.
    """
    signal.signal(signal.SIGINT, lambda *_: sys.exit(130))

"""Ask for sudo's password once for a whole fleet, before any work begins."""

from collections.abc import Callable, Sequence
from functools import partial

import click
import gevent
from pyinfra.api import Host

from dlbox.bridge import compat, inventories
from dlbox.bridge.connection import HostConnection
from dlbox.bridge.runs import run_of
from dlbox.text import printable, several

_TRIES = 3
# A host that takes longer is left to its first read, which names the trouble.
_PATIENCE_SECONDS = 20


def has_password(host: Host) -> bool:
    with compat.on(host):
        return bool(compat.sudo_password(host, compat.connector_arguments(host)))


def ask(hosts: Sequence[Host]) -> None:
    """Ask for the password of the hosts that want one, and again for any that refuse it. An empty answer ends that."""
    wanting = _those(hosts, HostConnection.wants_password)
    for _ in range(_TRIES):
        names = printable(several([host.name for host in wanting]))
        if not (password := wanting and _prompt(f"sudo's password on {names}")):
            break
        taking = _those(wanting, partial(HostConnection.takes_password, password=password))
        if wanting := [host for host in wanting if host not in taking]:
            click.echo("sudo did not take that.", err=True)
    for host in wanting:
        run_of(host.state).member(host).connection.may_prompt = False


def _prompt(question: str) -> str:
    return str(click.prompt(question, default="", show_default=False, hide_input=True, err=True))


def _those(hosts: Sequence[Host], holds: Callable[[HostConnection], bool]) -> list[Host]:
    """The hosts of whose connection `holds` is true. They are all asked at once."""

    def look(_: object) -> bool:
        host = compat.current_host()
        with gevent.Timeout(_PATIENCE_SECONDS, False):
            return holds(run_of(host.state).member(host).connection)
        return False

    answers = inventories.each(hosts, look, lambda _: False, stay_connected=True) if hosts else {}
    return [host for host in hosts if answers[host.name]]

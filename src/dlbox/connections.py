"""
Make pyinfra's own connections as safe as dlbox's. The `config.py` that `dlbox init` writes calls this, since pyinfra
connects to the hosts before it loads any playbook.
"""

import os
import signal

from dlbox.bridge import compat, passwords, patches
from dlbox.bridge.failures import why_unreachable
from dlbox.bridge.host_keys import Destination


def use_safe_defaults() -> None:
    """
    Have the pyinfra command judge host keys as `ssh` would, say why a host cannot be reached, keep sudo's password off
    command lines, take `--limit ws1,ws2`, and exit with 130 on Ctrl-C. Call it in `config.py`.

    .. code:: python

        from dlbox.connections import use_safe_defaults

        use_safe_defaults()
    """
    patches.judge_host_keys_with(Destination)
    patches.explain_failures_with(why_unreachable)
    passwords.keep_off_command_lines()
    if compat.is_command_line():
        patches.allow_commas_in_limit()
    if compat.is_command_line() and getattr(signal.getsignal(signal.SIGINT), "__name__", "") == "_handle_interrupt":
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))

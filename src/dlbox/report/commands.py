"""Commands that dlbox prints for its user to paste."""

import shlex
import sys
from collections.abc import Iterable

from dlbox.text import without_secrets

_ONLY_LOOKING = ("--dry", "--json")


def again_with_reboot(hosts: Iterable[str]) -> str:
    """The command of this run, for those hosts alone, and allowed to reboot them."""
    program, *given = sys.argv
    kept = [
        word
        for before, word in zip(["", *given], given, strict=False)
        if "--limit" not in (before, word.partition("=")[0]) and word not in _ONLY_LOOKING
    ]
    is_pyinfra = "pyinfra" in program.rpartition("/")[2]
    consent = ["--data", "dlbox_reboot=true"] if is_pyinfra else ["--reboot"]
    limits = (word for host in hosts for word in ("--limit", host))
    return shlex.join(["pyinfra" if is_pyinfra else "dlbox", *map(without_secrets, kept), *limits, *consent])

"""Commands that dlbox prints for its user to paste."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence

from dlbox.text import without_secrets

_ONLY_LOOKING = ("--dry", "--json")
_TAKE_NO_VALUE = ("--same-sudo-password", "--use-sudo-password")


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
    return shlex.join(["pyinfra" if is_pyinfra else "dlbox", *_without_secrets(kept), *limits, *consent])


def _without_secrets(arguments: Sequence[str]) -> Iterator[str]:
    """The path of an SSH key is no secret, and the command needs it."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if re.fullmatch(r"--[\w-]*password", before) and before not in _TAKE_NO_VALUE:
            yield "***"
        else:
            yield argument if re.match(r"(--(ssh-)?key|ssh_key)=", argument) else without_secrets(argument)

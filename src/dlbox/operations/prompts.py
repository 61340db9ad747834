"""Keep one host's sudo prompt from stopping the whole run, as pyinfra's does: it blocks, or ends in EOFError."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from getpass import getpass

from pyinfra.connectors import util


class PasswordNeeded(Exception):
    pass


# pyinfra knows these words only with "sudo-rs:" before them. Ubuntu 26.04 installs it as sudo.
_SUDO_RS = "sudo: interactive authentication is required"
_forbidden = ContextVar("forbidden", default=False)


def _getpass(prompt: str) -> str:
    if _forbidden.get():
        raise PasswordNeeded
    return getpass(prompt)


@contextmanager
def forbidden(really: bool) -> Iterator[None]:
    """Only for this greenlet. Other people's operations still prompt."""
    util.getpass = _getpass  # type: ignore[assignment]
    if _SUDO_RS not in util.SUDO_PASSWORD_REQUIRED_LINES:
        util.SUDO_PASSWORD_REQUIRED_LINES += (_SUDO_RS,)  # type: ignore[assignment]
    token = _forbidden.set(really)
    try:
        yield
    finally:
        _forbidden.reset(token)

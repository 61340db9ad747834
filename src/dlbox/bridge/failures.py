"""The errors of a connection, in words for a person."""

import socket

from paramiko import ChannelException, SSHException
from paramiko.ssh_exception import NoValidConnectionsError, ProxyCommandFailure

_OFF = "It may be switched off, or still starting"
# paramiko's words for a connection that ended, or stayed silent, before the host's greeting.
_NO_GREETING = ("Error reading SSH protocol banner", "No existing session")


def why_unreachable(error: BaseException | None) -> str | None:
    """The cause of a failure to connect, or None if the error's own words are clear enough."""
    if isinstance(error, socket.gaierror):
        return "Its name is not known. Check the spelling, or give it a HostName in ~/.ssh/config."
    if isinstance(error, NoValidConnectionsError):
        (_, port, *_), cause = next(iter(error.errors.items()))
        if isinstance(cause, ConnectionRefusedError):
            return f"Nothing listens on its port {port}. It may be starting, or have no SSH server."
        return f"There is no route to it. {_OFF}."
    if isinstance(error, TimeoutError):
        return f"It does not answer. {_OFF}."
    if isinstance(error, ChannelException):
        return f"The jump host cannot reach it. {_OFF}."
    is_silent = isinstance(error, SSHException) and str(error).startswith(_NO_GREETING)
    if is_silent or isinstance(error, EOFError | ConnectionError | ProxyCommandFailure):
        return f"The connection ended before it answered. {_OFF}."
    return None


def cause_of(error: BaseException) -> str:
    """Why a connection that was open has failed. Some errors have no words of their own."""
    return "the host has closed it" if isinstance(error, EOFError) else str(error) or type(error).__name__

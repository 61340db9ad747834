"""What stops the work on one host and lets the others go on."""


class HostError(Exception):
    """The message says what was seen, and what to do."""


class Deferred(HostError):
    """Nothing is wrong, but now is not the time. With `needs_consent`, it would be if a reboot were allowed."""

    def __init__(self, text: str, *, needs_consent: bool = False) -> None:
        super().__init__(text)
        self.needs_consent = needs_consent


class ChangedSinceRead(Deferred):
    """A change found that its grounds are no longer as they were read, and made no change."""


class NoRoot(HostError):
    """The host answers, and does not let dlbox become root."""


class NoPassword(NoRoot):
    """sudo wants a password, and dlbox has none."""


class Unhealthy(HostError):
    """The run has done what it can, and the rest takes a person."""


class Unreachable(HostError):
    """A repository does not answer. Whether that matters depends on what is needed from it."""


class Absent(Unreachable):
    """A server has answered that it has no such repository."""


def exit_status(*, has_error: bool, has_waiting: bool = False) -> int:
    """An error outranks a host that waits, or has drifted."""
    if has_error:
        return 1
    return 3 if has_waiting else 0

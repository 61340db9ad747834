"""What stops the work on one host and lets the others go on."""


class HostError(Exception):
    """The message says what was seen, and what to do."""


class Deferred(HostError):
    """Nothing is wrong, but now is not the time."""


class ChangedSinceRead(Deferred):
    """A change found that its grounds are no longer as they were read, and made no change."""


class Unhealthy(HostError):
    """The run has done what it can, and the rest takes a person."""


class Unreachable(HostError):
    """A repository does not answer. Whether that matters depends on what is needed from it."""


class Absent(Unreachable):
    """A server has answered that it has no such repository."""

"""What a read gives when it has no answer. "There is none" is an answer, and is never this."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

from dlbox.errors import HostError

T = TypeVar("T")


class Cause(Enum):
    FAILED = "the read failed"
    TIMED_OUT = "the read timed out"
    NOT_ALLOWED = "that is not allowed"
    NOT_THERE = "it is not there just now"
    NOT_ASKED = "no step has declared that it reads this"


@dataclass(frozen=True)
class Unknown:
    """`what` names the thing that could not be seen, such as "the installed packages"."""

    what: str
    cause: Cause
    detail: str = ""

    def __str__(self) -> str:
        detail = f" ({self.detail})" if self.detail else ""
        return f"dlbox could not see {self.what}: {self.cause.value}{detail}"

    def __bool__(self) -> bool:
        """It is neither something nor nothing."""
        raise Unreadable(self)


class Unreadable(HostError):
    """Something that the work needs is unknown, so the work stops."""

    def __init__(self, unknown: Unknown) -> None:
        way_out = "Mend that, and run again."
        if unknown.cause is Cause.TIMED_OUT:
            way_out = "Find what is stuck. If the host is only slow, raise dlbox_read_timeout."
        super().__init__(f"{unknown}. {way_out}")
        self.unknown = unknown


def required(value: T | Unknown) -> T:
    """The value, for a caller that cannot do without it."""
    if isinstance(value, Unknown):
        raise Unreadable(value)
    return value


def attempt(work: Callable[[], T]) -> T | Unknown:
    """The result of some work, or the first unknown thing that it required."""
    try:
        return work()
    except Unreadable as error:
        return error.unknown


def if_known(work: Callable[[], T]) -> T | None:
    """As `attempt`, for a report that shows a blank for what is unknown, and tells the cause elsewhere."""
    result = attempt(work)
    return None if isinstance(result, Unknown) else result


class Required(Generic[T]):
    """
    A field of a dataclass that may be given an Unknown, and then raises Unreadable when it is read. It is for the parts
    of a host that most decisions need, so that none of them can be made without it.
    """

    def __init__(self, empty: Callable[[], T]) -> None:
        self._empty = empty

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, record: object, value: T | Unknown) -> None:
        # A dataclass passes the field itself in place of a value that was left out.
        vars(record)[self._name] = self._empty() if isinstance(value, Required) else value

    def __get__(self, record: object, owner: type) -> T:
        value: T | Unknown = self if record is None else vars(record)[self._name]  # type: ignore[assignment]
        return required(value)

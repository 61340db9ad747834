"""Judge a machine against its stack. Nothing here touches a host."""

from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Deploy:
    """
    The fix for whatever a deploy mends. `then` follows the advice to run one. `first` is a warning before it, which
    stays even if a deploy cannot help.
    """

    then: str = ""
    first: str = ""

    def __str__(self) -> str:
        return f"{self.first} Run `dlbox deploy`. {self.then}".strip()


@dataclass(frozen=True)
class Restart:
    """A fix that ends in a reboot."""

    words: str

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class TakeUpdate:
    """The fix that has dlbox move the kernel and the driver."""

    then: str = ""

    def __str__(self) -> str:
        return f"Run `dlbox update`. {self.then}".strip()


# `dlbox.checks.advice` checks the first three against the host. Plain words are for a person to act on.
Fix = Deploy | Restart | TakeUpdate | str
DEPLOY = Deploy()


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    fix: Fix
    # A list that the message leads up to, where one is too long for a sentence.
    items: tuple[str, ...] = ()

    @property
    def whole_message(self) -> str:
        return f"{self.message} {'; '.join(self.items)}." if self.items else self.message

    def __str__(self) -> str:
        return f"{self.whole_message} {self.fix}"

    def to_json(self) -> dict[str, str]:
        return {"code": self.code, "severity": self.severity, "message": self.whole_message, "fix": str(self.fix)}


def warned(warning: str, fix: Fix) -> Fix:
    """A fix with a warning before it."""
    return replace(fix, first=warning) if isinstance(fix, Deploy) else f"{warning} {fix}"

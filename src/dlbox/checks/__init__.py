"""Judge a machine against its stack. Nothing here touches a host."""

from dataclasses import dataclass
from typing import Literal

from dlbox.machine import Record

Severity = Literal["error", "warning", "info"]
# The fix for whatever is dlbox's to mend.
DEPLOY = "Run the deploy."


@dataclass(frozen=True)
class Finding(Record):
    code: str
    severity: Severity
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"

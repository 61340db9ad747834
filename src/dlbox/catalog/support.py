"""How long a driver branch or an operating system gets fixes."""

import os
from dataclasses import dataclass
from datetime import date

from dlbox.catalog import table

# What Ubuntu's driver packages say in their field Support. It can be wrong, so it counts only for an unknown branch.
_KINDS = {"LTSB": "long-term", "PB": "production", "NFB": "feature"}
_OLDEST_SUPPORTED_BRANCH = 580


def is_past(month: str | None) -> bool:
    """Whether a month such as "2026-06" is over. DLBOX_TODAY stands in for the date, so that tests do not age."""
    return bool(month and month[:7] < (os.environ.get("DLBOX_TODAY") or date.today().isoformat())[:7])


@dataclass(frozen=True)
class Support:
    # "long-term", "production" or "feature", if that is known.
    kind: str | None = None
    ends: str | None = None
    has_ended: bool = False
    # Whether the catalog lacks the branch, so that only its package speaks for it.
    is_new: bool = False

    @property
    def is_promised(self) -> bool:
        return self.kind in ("long-term", "production") and not self.has_ended

    def __str__(self) -> str:
        if self.has_ended:
            return f"NVIDIA's support ended in {self.ends}" if self.ends else "NVIDIA's support has ended"
        words = f"{self.kind} support" if self.is_promised else "no promised support"
        if self.is_new:
            said = f", and its package says that it has {words}" if self.kind else ""
            return f"newer than dlbox's catalog{said}"
        return f"{words} until {self.ends}" if self.is_promised else words


def of_branch(branch: int, field: str = "") -> Support:
    """The support of a driver branch. `field` is the field Support of the branch's package, if it has one."""
    known = table("drivers")["branches"]
    if row := known.get(str(branch)):
        return Support(row["kind"], row.get("ends"), is_past(row.get("ends")))
    if branch < _OLDEST_SUPPORTED_BRANCH:
        return Support(has_ended=True)
    return Support(_KINDS.get(field), is_new=True)


def end_of_os(name: str) -> str | None:
    month: str | None = table("systems")["support_ends"].get(name)
    return month


def promised_branches() -> list[int]:
    """Those that have support today, the oldest first."""
    return [branch for branch in map(int, table("drivers")["branches"]) if of_branch(branch).is_promised]

"""People's own environments that have died."""

import shlex
from collections.abc import Iterator

from dlbox.checks import Finding
from dlbox.records.extras import DeadEnvironments
from dlbox.unknown import Unknown


def judge(dead: DeadEnvironments | Unknown) -> Iterator[Finding]:
    if isinstance(dead, Unknown):
        yield Finding("unseen", "warning", f"{dead}.", "No dead environment is named. Mend that, and look again.")
        return
    for owner, folder in dead.found:
        message = f"{owner}'s environment {folder} is dead, since its Python is gone."
        fix = f"They are told at login to run `dlbox-venv rebuild {shlex.quote(folder)}`."
        yield Finding("environment-dead", "warning", message, fix)
    # A home may be too large to search, which is no fault of the host's.
    for unknown in dead.unseen_homes:
        yield Finding("environments-unseen", "info", f"{unknown}.", "Any dead environment there is not named.")

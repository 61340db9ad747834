"""The kernel's own words: as evidence for other findings, and the Xids among them."""

import re
from collections.abc import Iterator

from dlbox import catalog
from dlbox.checks import Finding, Fix, Restart, Severity
from dlbox.durations import in_words
from dlbox.records.health import KernelLog, Xid
from dlbox.records.machine import Machine
from dlbox.unknown import Unknown, required

OFF_BUS = 79
# A line that tells of trouble. Two kinds say nothing, and are left out: every unsigned module taints the kernel, and
# the last line of a failed start says only that it failed.
_TROUBLE = (
    r"(?i)^(?!.*(taint|rm_init_adapter))"
    r".*((NVRM|nvidia).*(fail|error|mismatch|not support|unknown symbol|disagrees|no nvidia|unable)|rejected"
    r"|^module nvidia\S*: )"
)
NO_POWER = "power cables"
WAKING = "PM: .* exit"
_POWER = "Check its fan, its power cables and its riser. If they are sound, a lower dlbox_power_limit often helps."


def _log(machine: Machine) -> KernelLog:
    """
    The kernel's log, or an empty one if it is unknown. A finding can do without its quotation, and an unreadable log
    has a finding of its own.
    """
    return KernelLog() if isinstance(machine.kernel_log, Unknown) else machine.kernel_log


def _said(line: str | None) -> str:
    return f' The kernel says: "{line.strip()}"' if line else ""


def quote(machine: Machine, pattern: str, card: str | None = None) -> str:
    """A sentence with the last line that matches, or nothing. With a card's address, other cards' lines are skipped."""
    others = [gpu.address[:-2] for gpu in machine.gpus if card and gpu.address and gpu.address != card]
    lines = (line for line in reversed(_log(machine).lines) if not any(other in line for other in others))
    return _said(next((line for line in lines if re.search(pattern, line)), None))


def grave_xids(machine: Machine, card: str | None = None) -> list[Xid]:
    """The Xids of this boot that are not a program's own fault."""
    return [
        one for one in _log(machine).xids if one.this_boot and _kind(one) != "program" and card in (None, one.address)
    ]


def trouble(machine: Machine, card: str | None = None) -> str:
    """A sentence that quotes the kernel's most telling complaint about the driver or a card, or nothing."""
    xids = grave_xids(machine, card)
    return quote(machine, NO_POWER, card) or (_said(xids[-1].line) if xids else quote(machine, _TROUBLE, card))


def lost_firmware(machine: Machine) -> str:
    return quote(machine, rf"(?i)(?=.*fail).*nvidia/{re.escape(machine.driver.loaded or '')}/\S+\.bin")


def _kind(xid: Xid) -> str:
    return str(catalog.table("xids").get(str(xid.number), {}).get("kind", "other"))


def judge(machine: Machine) -> Iterator[Finding]:
    names = machine.gpu_names
    for xid in required(machine.kernel_log).xids:
        if xid.this_boot or _kind(xid) != "program":
            yield _xid(xid, names.get(xid.address, f"card at {xid.address}"))


def _xid(xid: Xid, name: str) -> Finding:
    means = catalog.table("xids").get(str(xid.number), {}).get("means", "see NVIDIA's catalogue of Xids")
    times = "once" if xid.count == 1 else f"{xid.count} times"
    when = "since the last boot" if xid.this_boot else "in earlier boots"
    age = "" if xid.seconds_ago is None else f", last {in_words(xid.seconds_ago)} ago"
    message = f"The {name} has logged Xid {xid.number} ({means}) {times} {when}{age}.{_said(xid.line)}"
    if _kind(xid) == "program":
        return Finding("xid", "info", message, "That is usually a bug in a program, not in the card.")
    severity: Severity
    fix: Fix
    if xid.this_boot:
        severity = "error" if _kind(xid) == "fatal" else "warning"
        fix = Restart("Restart the host when it is idle. If it returns, suspect the card.")
    else:
        severity = "warning" if _kind(xid) == "fatal" else "info"
        fix = "Its cause may outlast a restart. Run `dlbox bench --soak 10` when the card is idle."
    return Finding("xid", severity, message, _POWER if xid.number == OFF_BUS else fix)

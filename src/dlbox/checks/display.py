"""Settings of X's that leave the screen black, though CUDA works."""

from collections.abc import Iterator

from dlbox.checks import Finding
from dlbox.records.machine import Machine
from dlbox.unknown import required


def judge(machine: Machine) -> Iterator[Finding]:
    display = required(machine.display)
    fix = "Correct that file, or move it away: X finds its cards by itself. Then log out, or restart the login screen."
    # With no list of devices, as in a container, nothing is known to be absent.
    for file, address in display.addresses if display.devices else ():
        if address not in display.devices:
            message = f"{file} names a card at {address}, where there is none, so the screen may stay black."
            yield Finding("xorg-config", "warning", message, fix)
    for file in () if display.has_nvidia_driver else display.naming_nvidia:
        message = f"{file} asks for NVIDIA's driver for X, which is not installed, so the screen may stay black."
        yield Finding("xorg-config", "warning", message, fix)

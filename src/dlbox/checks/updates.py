"""What the freeze costs a host: the updates that wait, and a branch that gets no more."""

from collections.abc import Iterator, Mapping, Sequence

from dlbox import paths, versions
from dlbox.checks import Finding, Fix, TakeUpdate
from dlbox.plan.archive import Archive
from dlbox.plan.stack import DriverChoice
from dlbox.plan.updates import Update
from dlbox.settings import Settings


def held_back(
    updates: Sequence[Update],
    days: Mapping[str, int],
    settings: Settings,
    planned: DriverChoice | None,
    *,
    is_on_hold: bool = False,
) -> Iterator[Finding]:
    """A finding for each update that waits. `days` gives the age of each package's URL, where that is known."""
    cause = "Someone's apt hold keeps" if is_on_hold else "The freeze holds"
    for update in updates:
        age = days.get(update.offer.url)
        waited = "" if age is None else f" It has waited {age} {'day' if age == 1 else 'days'}."
        message = f"{cause} back {update.part} {update.version}; the host has {update.installed}.{waited}"
        yield Finding("update-held", "warning", message, _way_out(update, settings, planned))


def _way_out(update: Update, settings: Settings, planned: DriverChoice | None) -> Fix:
    if update.offer.source not in ("distro", "nvidia"):
        return (
            "dlbox does not install from a PPA or from backports. When the host is idle, run "
            f"`sudo rm {paths.DRIVER_PIN} && sudo apt full-upgrade` on it, and then `dlbox deploy`."
        )
    if update.part == "driver" and not versions.matches(update.version, settings.driver):
        return f"dlbox_driver asks for {settings.driver}. Change it to take the update."
    if settings.driver_updates and planned and not planned.packages:
        return (
            "No driver that the settings allow has a pre-signed module for the kernel that would boot. "
            "Check dlbox_driver and GRUB's default entry, or wait for Ubuntu to publish the module."
        )
    return TakeUpdate()


def retired(archive: Archive, driver: DriverChoice) -> Iterator[Finding]:
    if driver.source == "distro" and (successor := archive.successor(driver.series)):
        message = (
            f"Ubuntu has retired the driver's branch, {driver.series}, in favour of {successor}. "
            f"Driver {driver.version} goes on working, and gets no more fixes."
        )
        fix = TakeUpdate(f"It moves to {successor} if the cards and dlbox_driver allow, or else to NVIDIA's build.")
        yield Finding("driver-retired", "warning", message, fix)

"""The security updates of the kernel and the driver in a host's own lists."""

from dlbox import versions
from dlbox.facts.base import integer
from dlbox.facts.packages import leads_on
from dlbox.records.packages import Offer, SecurityUpdates
from dlbox.remote.probe import Probe, Readings

SECURITY = Probe("security", "its security updates")
_DAY = 86400


def security_updates(readings: Readings) -> SecurityUpdates:
    rows = readings.rows(SECURITY, 5)
    now = next((integer(row[1]) for row in rows if row[0] == "now"), None) or 0
    offers, listed, waiting = [], {}, {}
    for kind, name, version, time, depends in rows:
        days = max(0, now - (integer(time) or now)) // _DAY
        if kind == "offer":
            offers.append(Offer(name, version, "distro", leads_on(name, depends), depends, is_security=True))
            listed[name] = days
        elif kind == "since":
            waiting[name, version] = days
    return SecurityUpdates(tuple(sorted(offers, key=lambda offer: versions.package(offer.version))), listed, waiting)

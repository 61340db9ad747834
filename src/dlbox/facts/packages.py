"""The installed Debian packages that bear on the GPU stack."""

import re
from dataclasses import replace

from dlbox.machine import Package
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable

INSTALLED = Probe("packages")
UNMET = Probe("unmet")
EVERYTHING = Probe("all-packages")


def provided(readings: Readings) -> set[str]:
    """The names of all installed packages, and of the virtual ones that they provide."""
    return {
        word.split()[0]
        for status, name, provides in readings.rows(EVERYTHING, 3)
        for word in (name, *provides.split(","))
        if _configured(status) and word.strip()
    }


def names(readings: Readings) -> set[str]:
    return {name for status, name, _ in readings.rows(EVERYTHING, 3) if _present(status)}


def packages(readings: Readings) -> dict[str, Package]:
    found = {}
    for status, arch, name, version, maintainer, depends in readings.rows(INSTALLED, 6):
        if arch in ("amd64", "all", "i386") and _present(status):
            key, from_nvidia = qualified(name, arch), "nvidia.com" in maintainer
            half = status[1:2] == "H" or status[2:3] == "R"
            found[key] = Package(
                key, version, _configured(status), from_nvidia, leads_on(name, depends), depends, half, status[0] == "h"
            )
    needs = unmet(readings)
    return {key: replace(one, unmet=needs[key]) if key in needs else one for key, one in found.items()}


def unmet(readings: Readings) -> dict[str, str]:
    """In apt's words, each package's first relation that does not hold. One is enough for apt to refuse all work."""
    text = readings.text(UNMET)
    return {name: printable(words) for name, words in re.findall(r"^ (\S+) : (.+)$", text, re.MULTILINE)}


def qualified(name: str, architecture: str) -> str:
    return f"{name}:i386" if architecture == "i386" else name


def leads_on(name: str, depends: str) -> bool:
    """Whether it is what Ubuntu leaves of a retired driver: it depends on the same package of another branch."""
    found = re.fullmatch(r"(.*nvidia.*?-)(\d{3})(-.*|)", name)
    return bool(found and re.search(rf"(^|, ){re.escape(found[1])}(?!{found[2]})\d{{3}}\b", depends))


def interrupted(readings: Readings) -> bool:
    return any(_present(status) and not _configured(status) for status, *_ in readings.rows(INSTALLED, 5))


def _present(status: str) -> bool:
    """Neither never installed, nor removed with its configuration left."""
    return status[1:2] not in ("n", "c")


def _configured(status: str) -> bool:
    return status[1:].strip() == "i"

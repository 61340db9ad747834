"""The installed Debian packages."""

import re
from dataclasses import replace
from functools import lru_cache

from dlbox.records.packages import Package
from dlbox.remote.probe import Probe, Readings
from dlbox.text import printable

_STACK = "nvidia|cuda|cudnn|libnv|libxnv|dkms|docker|nsight|^linux-"
INSTALLED = Probe("packages", "the installed packages", detailed=_STACK)
UNMET = Probe("unmet", "whether the packages' dependencies are met")


def packages(readings: Readings) -> dict[str, Package]:
    """The packages that bear on the GPU stack, and any that are on hold or that dpkg has left unfinished."""
    return _parse(readings.text(INSTALLED))[0]


def other_packages(readings: Readings) -> dict[str, str]:
    """The version of each installed package that `packages` leaves out."""
    return _parse(readings.text(INSTALLED))[1]


def provided(readings: Readings) -> frozenset[str]:
    """The names of the virtual packages that the installed ones provide."""
    return _parse(readings.text(INSTALLED))[2]


def with_unmet(readings: Readings) -> dict[str, Package]:
    """As `packages`, each with its relation that does not hold, if it has one."""
    needs = unmet(readings)
    return {key: replace(one, unmet=needs[key]) if key in needs else one for key, one in packages(readings).items()}


@lru_cache(maxsize=1)  # several facts of one snapshot ask
def _parse(text: str) -> tuple[dict[str, Package], dict[str, str], frozenset[str]]:
    """The answers of `packages`, `other_packages` and `provided`, in one pass."""
    detailed, others, virtual = {}, {}, set()
    native = "arm64" if "\tarm64\tdpkg\t" in text else "amd64"
    for status, arch, name, version, provides, *details in (line.split("\t") for line in _lines(text)):
        if arch not in (native, "all", "i386") or not _present(status):
            continue
        key = qualified(name, arch)
        if provides and _configured(status):
            virtual.update(re.findall(r"(?:^|,)\s*([^\s,]+)", provides))
        if len(details) < 2:
            others[key] = version
            continue
        maintainer, depends = details[:2]
        detailed[key] = Package(
            key,
            version,
            configured=_configured(status),
            from_nvidia="nvidia.com" in maintainer,
            transitional=leads_on(name, depends),
            depends=depends,
            half_installed=status[1:2] == "H" or status[2:3] == "R",
            held=status.startswith("h"),
        )
    return detailed, others, frozenset(virtual)


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.count("\t") >= 4]


def unmet(readings: Readings) -> dict[str, str]:
    """In apt's words, each package's first relation that does not hold. One is enough for apt to refuse all work."""
    text = readings.text(UNMET)
    return {name: printable(words) for name, words in re.findall(r"^ (\S+) : (.+)$", text, re.MULTILINE)}


def qualified(name: str, architecture: str) -> str:
    return f"{name}:i386" if architecture == "i386" else name


def unqualified(name: str) -> str:
    """The name of a package of the host's own architecture, as dlbox knows it."""
    return re.sub(":(amd64|arm64|all)$", "", name)


def leads_on(name: str, depends: str) -> bool:
    """Whether a package only leads on to the same one of another driver branch, as Ubuntu's retired drivers do."""
    found = re.fullmatch(r"(.*nvidia.*?-)(\d{3})(-.*|)", name)
    return bool(found and re.search(rf"(^|, ){re.escape(found[1])}(?!{found[2]})\d{{3}}\b", depends))


def interrupted(readings: Readings) -> bool:
    """Whether dpkg has left a package unfinished, or changes in its own journal."""
    is_unfinished = any(not package.configured for package in packages(readings).values())
    return is_unfinished or readings.text(INSTALLED).endswith("\njournal\n")


def _present(status: str) -> bool:
    """Whether a package's files are on the disk, by dpkg's short status such as "ii" or "rc"."""
    return status[1:2] not in ("n", "c")


def _configured(status: str) -> bool:
    return status[1:].strip() == "i"

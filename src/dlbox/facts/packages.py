"""The installed Debian packages that bear on the GPU stack."""

from dlbox.facts.base import Probe, Readings
from dlbox.machine import Package

INSTALLED = Probe(
    "packages",
    r"""
dpkg-query -Wf '${db:Status-Abbrev}\t${Architecture}\t${Package}\t${Version}\t${Maintainer}\n' |
grep -E -e '^.[^inc]|^..R|nvidia|cuda|cudnn|libnv|libxnv|linux-(image|headers)|\sg(cc|\+\+)' \
    -e 'dkms|docker|nsight|-venv\s|\s(git|patch|patchelf|python3-dev|unzip|xz-utils|zip)\s'
set -- /var/lib/dpkg/updates/[0-9]*; [ -e "$1" ] && echo journal
""",
)
EVERYTHING = Probe("all-packages", r"dpkg-query -Wf '${db:Status-Abbrev}\t${Package}\t${Provides}\n'")


def provided(readings: Readings) -> set[str]:
    """The names of all installed packages, and of the virtual ones that they provide."""
    return {
        word.split()[0]
        for status, name, provides in readings.rows(EVERYTHING, 3)
        for word in (name, *provides.split(","))
        if _configured(status) and word.strip()
    }


def packages(readings: Readings) -> dict[str, Package]:
    return {
        name: Package(name, version, configured=_configured(status), from_nvidia="nvidia.com" in maintainer)
        for status, arch, name, version, maintainer in readings.rows(INSTALLED, 5)
        if arch in ("amd64", "all") and _present(status)
    }


def interrupted(readings: Readings) -> bool:
    return any(_present(status) and not _configured(status) for status, *_ in readings.rows(INSTALLED, 5))


def _present(status: str) -> bool:
    """Neither never installed, nor removed with its configuration left."""
    return status[1:2] not in ("n", "c")


def _configured(status: str) -> bool:
    return status[1:].strip() == "i"

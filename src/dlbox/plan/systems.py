"""Which operating systems dlbox plans for, and which of those it deploys to."""

from dataclasses import replace

from dlbox import catalog, versions
from dlbox.catalog import OsRelease
from dlbox.plan.stack import Conflict
from dlbox.records.machine import Machine
from dlbox.records.system import Os

_WATCH = "dlbox_manage = False has dlbox only watch it."


def refuse_derivative(name: str | None) -> None:
    if title := catalog.refused_os(name):
        raise Conflict(
            f"This is {title}, which dlbox does not support: it has kernels, drivers and apt priorities of its own. "
            f"Look after its driver with its own tools, or install Ubuntu. {_WATCH}"
        )


def refuse_jetson(system: Os | None) -> None:
    if system and system.is_jetson:
        raise Conflict("This is a Jetson, which dlbox does not support: its kernel, driver and CUDA come from JetPack.")


def release_of(system: Os) -> OsRelease:
    refuse_jetson(system)
    refuse_derivative(system.derivative or system.id)
    release = catalog.os_release(system.name)
    if release is None or system.arch not in ("amd64", "arm64"):
        supported = ", ".join(row.name for row in catalog.os_releases() if row.deployable)
        raise Conflict(
            f"This is {system.name} on {system.arch}. dlbox deploys to {supported} and later releases, on amd64 and "
            f"arm64. {_WATCH}"
        )
    return replace(release, codename=system.codename) if release.like else release


def release_on(machine: Machine) -> OsRelease:
    """As `release_of`. A release that the catalog lacks has the Python, the glibc and the gcc that the host shows."""
    release = release_of(machine.os)
    if not release.like:
        return release
    glibc = machine.other_packages.get("libc6")
    return replace(
        release,
        python=machine.default_python or release.python,
        glibc=versions.series(glibc) if glibc else release.glibc,
        gcc=machine.driver.default_gcc or release.gcc,
    )


def codename_of(system: Os) -> str:
    release = catalog.os_release(system.name)
    return (release and release.codename) or system.codename


def require_deployable(system: Os) -> None:
    release = release_of(system)
    if not release.deployable:
        raise Conflict(
            f"{release.name} is past its end of life, and dlbox does not deploy to it. Upgrade the OS, or "
            f"install by hand what dlbox's plan gives with --os {release.name} and a --gpu for each card. {_WATCH}"
        )

"""Which operating systems dlbox plans for, and which of those it deploys to."""

from dlbox import catalog
from dlbox.catalog import OsRelease
from dlbox.plan.stack import Conflict
from dlbox.records.system import Os


def refuse_derivative(name: str | None) -> None:
    if title := catalog.refused_os(name):
        raise Conflict(
            f"This is {title}, which dlbox does not support: it has kernels, drivers and apt priorities of its own. "
            "Look after its driver with its own tools, or install Ubuntu."
        )


def release_of(system: Os) -> OsRelease:
    refuse_derivative(system.derivative or system.id)
    release = catalog.os_release(system.name)
    if release is None or system.arch != "amd64":
        supported = ", ".join(row.name for row in catalog.os_releases() if row.deployable)
        raise Conflict(f"This is {system.name} on {system.arch}. dlbox deploys to {supported}, on amd64.")
    return release


def require_deployable(system: Os) -> None:
    release = release_of(system)
    if not release.deployable:
        raise Conflict(
            f"{release.name} is past its end of life, and dlbox does not deploy to it. Upgrade the OS; "
            f"`dlbox plan --gpu ... --os {release.name}` shows what to install by hand."
        )

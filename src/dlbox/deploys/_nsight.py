"""Step: Nsight Compute, and who may profile."""

import re
from collections.abc import Iterator
from functools import partial
from shlex import quote

from pyinfra.api import deploy

from dlbox import paths, versions
from dlbox.checks import blockers
from dlbox.deploys import _driver, _packages
from dlbox.deploys._converge import converge, refuse_on
from dlbox.deploys._session import Session
from dlbox.facts.base import Probe
from dlbox.operations import files
from dlbox.operations.apt import Transaction
from dlbox.operations.shell import Change, HostError
from dlbox.plan.apt_files import owned
from dlbox.plan.request import SOURCES
from dlbox.plan.stack import Stack

# Debian gives the module other names.
_OPEN_COUNTERS = owned(
    "".join(
        f"options {name} NVreg_RestrictProfilingToAdminUsers=0\n"
        for name in ("nvidia", "nvidia-current", "nvidia-current-open")
    )
)
_RESTRICTED = Probe("profiling", "grep -x 'RmProfilingAdminOnly: 1' /proc/driver/nvidia/params")


@deploy("nsight")
def nsight(version: str | None = None) -> None:
    """
    Install Nsight Compute, with ncu in /opt/dlbox/nsight/bin and its Python API in /opt/dlbox/nsight/python.
    dlbox_nsight overrides the version.
    """
    converge(name="Set up Nsight Compute", step=partial(changes, default=version or True), log="nsight")


def changes(session: Session, stack: Stack, default: str | bool = False) -> Iterator[Change]:
    setting = session.settings.nsight
    if wanted := setting if isinstance(setting, str) else default or setting:
        yield from _install(session, stack, wanted)
    if session.settings.profiling_for_users is not None:
        yield from _permission(session, session.settings.profiling_for_users)


def _is_nsight(name: str) -> bool:
    return bool(re.fullmatch(r"nsight-compute(-[\d.]+)?", name))


def _install(session: Session, stack: Stack, wanted: str | bool) -> Iterator[Change]:
    def present() -> list[str]:
        packages = [one for name, one in session.machine.packages.items() if _is_nsight(name) and one.configured]
        return [
            one.name
            for one in sorted(packages, key=lambda one: versions.key(one.version))
            if versions.matches(one.version, wanted)
        ]

    if not present():
        offers = session.repositories.offers(session.machine)
        offered = {
            version: key
            for key, builds in offers.archive.index.items()
            if key[0] in SOURCES and _is_nsight(key[1])
            for version in builds
        }
        version = max((one for one in offered if versions.matches(one, wanted)), key=versions.key, default=None)
        if version is None:
            near = (
                f" The nearest is {versions.nearest(wanted, offered)}." if offered and isinstance(wanted, str) else ""
            )
            raise HostError(
                f"No repository has the Nsight Compute that dlbox_nsight asks for.{near} {offers.missing or ''}"
            )
        source, name = offered[version]
        yield from _packages.sources(session, stack, always=source)
        transaction = Transaction("nsight", [str(offers.archive.build(source, name, version))])
        yield from _packages.install(session, stack, f"install Nsight Compute {version}", transaction)
    for package in present()[-1:]:
        yield from _link(session, package)


def _link(session: Session, package: str) -> Iterator[Change]:
    """Its folders differ by version and by packager, so dpkg is asked where they are."""
    links = {"ncu": f"{paths.NSIGHT}/bin/ncu", "ncu_report.py": f"{paths.NSIGHT}/python"}
    found = Probe("files", f"dpkg -L {quote(package)} | grep -E '/(ncu|ncu_report[.]py)$'")
    now = Probe("links", f"readlink {' '.join(links.values())}")
    readings = session.shell.read(found, now)
    for name, link in links.items():
        file = min((path for path in readings.text(found).split() if path.endswith(f"/{name}")), key=len, default=None)
        target = file and file.removesuffix("/ncu_report.py")
        if not target:
            session.warn(f"{package} has no {name}. NVIDIA's own package has.")
        elif target not in readings.text(now).split():
            yield Change(f"point {link} at {target}", f"mkdir -p {paths.NSIGHT}/bin; point {link} {quote(target)}")


def _permission(session: Session, for_users: bool) -> Iterator[Change]:
    yield from files.put(session.machine, _driver.dracut_conf(session) if for_users else {})
    for change in files.put(session.machine, {paths.PROFILING: _OPEN_COUNTERS if for_users else None}):
        refuse_on(blockers.boot_space(session.machine, "error"))
        # In one script, so that the initramfs, which may load the driver, cannot be left behind.
        rebuilds = [
            _driver.rebuild_initramfs(one).script for one in _driver.kernels_in_use(session) if one.initramfs_mb
        ]
        yield Change(f"let {'every user' if for_users else 'only root'} profile", "\n".join([change.script, *rebuilds]))
    if for_users and session.shell.read(_RESTRICTED).text(_RESTRICTED):
        session.warn("Users other than root can profile after the next reboot.")

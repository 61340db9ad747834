"""Nsight Compute, and who may profile."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dlbox import paths, settings, versions
from dlbox.checks import blockers
from dlbox.configuration.marks import owned
from dlbox.errors import HostError
from dlbox.plan.request import SOURCES
from dlbox.plan.stack import Stack
from dlbox.records.reads import Extra, Reads
from dlbox.resources import File, Later, Link, Packages
from dlbox.steps import apt, driver
from dlbox.steps.context import Context, Declared, Note, Step, obstacles, on_cards
from dlbox.unknown import required

# Debian gives the module other names.
_OPEN_COUNTERS = owned(
    "".join(
        f"options {name} NVreg_RestrictProfilingToAdminUsers=0\n"
        for name in ("nvidia", "nvidia-current", "nvidia-current-open")
    )
)
_LINKS = {"ncu": f"{paths.NSIGHT}/bin/ncu", "ncu_report.py": f"{paths.NSIGHT}/python"}
_PACKAGE = re.compile(r"nsight-compute(-[\d.]+)?")


def step(default: str | bool = False) -> Step:
    def declare(host: Context, stack: Stack) -> Iterator[Declared]:
        wanted = host.settings.nsight
        if not isinstance(wanted, str):  # a version in the settings wins over the call's
            wanted = settings.value("nsight", default) or wanted
        if wanted:
            yield from _install(host, wanted)
        if host.settings.profiling_for_users is not None:
            yield from _permission(host, host.settings.profiling_for_users)

    return Step(
        "nsight",
        "Nsight Compute",
        on_cards(declare),
        wanted=lambda asked: asked.nsight or asked.profiling_for_users is not None,
        reads=Reads(files=(paths.PROFILING, paths.DRACUT), links=tuple(_LINKS.values()), extras=(Extra.NSIGHT,)),
        needs_cards=True,
    )


def _install(host: Context, wanted: str | bool) -> Iterator[Declared]:
    present = [
        one
        for name, one in host.machine.packages.items()
        if _PACKAGE.fullmatch(name) and one.configured and versions.matches(one.version, wanted)
    ]
    if present and not host.expects("toolkit"):
        yield from _links(host, max(present, key=lambda one: versions.key(one.version)).name)
        return
    if not present:
        yield from _package(host, wanted)
    yield Later(f"link Nsight Compute into {paths.NSIGHT}")


def _package(host: Context, wanted: str | bool) -> Iterator[Declared]:
    offers = host.lookups.offers()
    offered = {
        version: key
        for key, builds in offers.archive.index.items()
        if key[0] in SOURCES and _PACKAGE.fullmatch(key[1])
        for version in builds
    }
    version = max((one for one in offered if versions.matches(one, wanted)), key=versions.key, default=None)
    if version is None:
        near = f" The nearest is {versions.nearest(wanted, offered)}." if offered and isinstance(wanted, str) else ""
        raise HostError(
            f"No repository has the Nsight Compute that dlbox_nsight asks for.{near} {offers.missing or ''}"
        )
    source, name = offered[version]
    description = f"install Nsight Compute {version}"
    yield from apt.sources(host, always=source)
    if host.expects("toolkit"):  # which may bring one
        yield Later(description)
    else:
        yield from apt.install(
            host, Packages("nsight", description, [str(offers.archive.build(source, name, version))])
        )


def _links(host: Context, package: str) -> Iterator[Declared]:
    for name, link in _LINKS.items():
        found = (path for path in required(host.machine.nsight).files.get(package, ()) if path.endswith(f"/{name}"))
        if file := min(found, key=len, default=None):
            yield Link(link, file.removesuffix("/ncu_report.py"))
        else:
            yield Note(f"{package} has no {name}. NVIDIA's own package has.", warning=True)


def _permission(host: Context, for_users: bool) -> Iterator[Declared]:
    machine, description = host.machine, f"let {'every user' if for_users else 'only root'} profile"
    if for_users:
        yield from driver.dracut_conf(machine)
    if for_users != (paths.PROFILING in machine.files):
        yield from obstacles(blockers.boot_space(machine, "error"))
    # Under one description they are made together, so the initramfs, which may load the driver, is never left behind.
    yield (conf := File(paths.PROFILING, _OPEN_COUNTERS if for_users else None, description=description))
    for kernel in driver.kernels_in_use(machine):
        if kernel.initramfs_mb:
            yield replace(driver.rebuild_initramfs(kernel, description), due=False, after=[conf])
    if for_users and required(machine.nsight).restricted:
        yield Note("Users other than root can profile after the next reboot.", warning=True)

"""
The freeze, which keeps apt from moving a driver or the kernel that its module belongs to.

It is done with pins, since do-release-upgrade refuses to start while a held package has an update.
`/etc/apt/preferences.d/dlbox-driver` names the driver's installed packages for every architecture, the kernel's
metapackages, and NVIDIA's `cuda` bundles, which depend on a driver. apt takes the first of these pins that matches:

| Pin | Priority | Effect |
|---|---|---|
| `version 6.17.*`, for the kernel, with DKMS only | 900 | Lets the series' fixes through |
| `release a=now` | 900 | Keeps what is installed |
| `release n=noble*`, and any other release that is listed | 50 | Blocks updates and transitional packages |
| `release o=Ubuntu` | 990 | Lets the next release in |
| `version *` | 50 | Blocks NVIDIA's repository |

`/etc/apt/apt.conf.d/90dlbox-driver` keeps `autoremove` away from the same packages. Those that work with any driver,
such as `nvidia-prime` and the container toolkit, are not frozen. A driver that someone installs by hand is adopted and
frozen by the next deploy.

apt runs `/opt/dlbox/apt-hook` whenever it has fetched its lists or changed packages. The hook simulates each kernel
update, and admits one that brings its module and leaves the driver alone, in
`/etc/apt/preferences.d/dlbox-admitted-kernels`. It chooses the kernel to boot, unless someone has chosen one already.
It also notes when a security fix was first seen, in `/var/lib/dlbox/held-since`: after the line `format 1`, each line
has a package, its installed version and that time.
"""

import re
from collections.abc import Iterable

from dlbox import catalog, paths, versions
from dlbox.configuration.apt_files import Files, is_archive, pin
from dlbox.configuration.marks import owned
from dlbox.plan import driver_packages, kernels
from dlbox.plan.archive import Archive
from dlbox.plan.stack import DriverChoice
from dlbox.plan.systems import codename_of
from dlbox.plan.updates import follows_series
from dlbox.records.machine import Machine

# An installed package has at least 100, so a lower priority is no upgrade. Only 1000 would allow a downgrade.
_KEPT, _BLOCKED, _NEXT_RELEASE, _FORCED, _FORBIDDEN = 900, 50, 990, 1001, -1
NONE: Files = {paths.DRIVER_PIN: None, paths.DRIVER_KEEP: None}


def files(machine: Machine) -> Files:
    """The freeze of whatever driver is installed."""
    names = {package.name.partition(":")[0] for package in driver_packages.members(machine)}
    names |= set(filter(driver_packages.BUNDLES.fullmatch, machine.packages))
    if not driver_packages.installed(machine):
        return NONE
    # Neither a package that has gone since, nor the module of a kernel that has come since, is a reason to write again.
    now = machine.files.get(paths.DRIVER_PIN)
    listed = set(re.findall(r"(\S+):any", now.text if now else "")) - {
        one.name for one in kernels.metapackages(machine)
    }
    kept = _files(machine, listed | {name for name in names if not kernels.is_for_one_kernel(name)})
    return kept if now and now.content == kept[paths.DRIVER_PIN] else _files(machine, names)


def present_pin(machine: Machine) -> Files:
    """The pin of the freeze alone, for a transaction that must leave the installed driver as it is."""
    return {paths.DRIVER_PIN: files(machine)[paths.DRIVER_PIN]}


def is_in_force(machine: Machine) -> bool:
    wanted = files(machine)
    return all(path in machine.files and machine.files[path].content == wanted[path] for path in wanted)


def describe(machine: Machine, driver: DriverChoice) -> str:
    """What the freeze holds back, in words."""
    metapackages = kernels.metapackages(machine)
    if follows_series(machine):
        held = {f"the kernel's series, {versions.series(one.version)}" for one in metapackages}
    else:
        held = {"any kernel that has no module for it"}
    return " and ".join([f"driver {driver.version} ({len(driver_packages.members(machine))} packages)", *sorted(held)])


def _files(machine: Machine, names: set[str]) -> Files:
    metapackages = kernels.metapackages(machine)
    everything = sorted({*names, *(one.name for one in metapackages)})
    series: dict[str, list[str]] = {}
    for package in metapackages if follows_series(machine) else ():
        series.setdefault(versions.series(package.version), []).append(package.name)
    rules = [
        ("release a=now", _KEPT),
        (f"release n={codename_of(machine.os)}*", _BLOCKED),
        *((f"release {suite}", _BLOCKED) for suite in _borrowed_suites(machine)),
        (f"release o={machine.os.id.title()}", _NEXT_RELEASE),
        ("version *", _BLOCKED),
    ]
    # apt takes the first pin that matches a version.
    stanzas = [pin(sorted(group), f"version {number}.*", _KEPT) for number, group in sorted(series.items())]
    stanzas += [pin(everything, rule, priority) for rule, priority in rules if everything]
    lasting = "".join(f'    "^{_literal(name)}$";\n' for name in everything if not kernels.is_for_one_kernel(name))
    return {
        paths.DRIVER_PIN: owned("\n".join(stanzas)),
        paths.DRIVER_KEEP: owned(f"APT::NeverAutoRemove {{\n{lasting}}};\n", "//"),
    }


def _literal(name: str) -> str:
    return re.sub(r"[.+]", r"[\g<0>]", name)


def _borrowed_suites(machine: Machine) -> list[str]:
    """Other releases that are listed beside the host's own, for a package or two. They are not its next release."""
    suites = {source.suite for source in machine.sources if is_archive(machine, source)}
    others = {suite for suite in suites if not suite.startswith(codename_of(machine.os))}
    return sorted(filter(re.compile(r"[a-z][\w-]*").fullmatch, others)) if others != suites else []


def during_change(archive: Archive, driver: DriverChoice) -> Files:
    """
    The pin that stands in for the freeze while apt installs a driver. It forces that driver's builds, so no solver can
    take a transitional package, another branch or the other source's build of the same version.
    """
    wanted = driver_packages.builds(archive, driver)
    by_version: dict[str, set[str]] = {}
    for name, version in wanted.items():
        by_version.setdefault(version, set()).add(name.partition(":")[0])
    stanzas = [pin(sorted(names), f"version {version}", _FORCED) for version, names in sorted(by_version.items())]
    if others := sorted(_versioned(archive, archive.names())):
        stanzas += [pin(others, "release a=now", _KEPT), pin(others, "version *", _FORBIDDEN)]
    return {paths.DRIVER_PIN: owned("\n".join(stanzas))}


def _versioned(archive: Archive, names: Iterable[str]) -> set[str]:
    """Those of these packages whose version must match the driver's."""
    return {
        name.partition(":")[0]
        for name in names
        for offer in (archive.newest(name), archive.newest(name, "nvidia"))
        if offer and not name.startswith("linux-") and catalog.moves_with_driver(name, offer.version)
    }

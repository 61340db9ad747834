"""Choose the driver: branch, module flavour and source."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dlbox import catalog, versions
from dlbox.machine import Machine
from dlbox.plan.offers import Offers, recipes
from dlbox.plan.request import SOURCES, Request, refuse_setting
from dlbox.plan.stack import Conflict, DriverChoice

# Only NVIDIA's repository has these.
_NVIDIA_ONLY = re.compile(
    r"cuda-drivers.*|nvidia-open(-\d+)?|nvidia-driver-cuda|nvidia-dkms(-open)?|nvidia-kernel-open-dkms"
)
# Packages that name a flavour or a branch. Those of the old driver must go even at an unchanged version.
_SELECTORS = re.compile(
    r"cuda-drivers(-\d+)?|nvidia-open(-\d+)?|nvidia-(driver|headless|headless-no-dkms)-\d+.*|nvidia-driver-open"
    r"|nvidia.*-dkms.*|linux-(modules|objects)-nvidia-\d.*"
)


def options(request: Request) -> Iterator[DriverChoice]:
    """Drivers that fit the cards and the settings, best first."""
    _check_settings(request)
    machine = request.machine
    present = installed(machine)
    if machine.driver.runfile and request.settings.replace_runfile:
        present = None
    problem = _problem(request, present) if present else None
    if present and present.source == "unmanaged":
        problem = problem or (None if machine.driver.loaded or machine.driver.on_disk else "it has no kernel module")
        if problem:
            raise Conflict(
                f"Driver {present.version} was not installed by apt, and {problem}. Packages laid over it would "
                "break both: remove it and run again. "
                "For a runfile, dlbox_replace_runfile = True runs nvidia-uninstall."
            )
        yield replace(present, reason="It is installed and fits. No package owns it, so it is left alone.")
        return
    if present and not problem and _whole(machine, present):
        yield replace(present, reason="It is installed and fits.")

    offers = request.offers()
    fitting = [offer for offer in offers.drivers if not _problem(request, offer)]
    if not fitting:
        seen = ", ".join(
            dict.fromkeys(f"{o.branch} {o.flavour}" for o in sorted(offers.drivers, key=lambda o: o.branch))
        )
        newest = max(offers.drivers, key=lambda offer: offer.branch, default=None)
        why = f" Against the newest: {_problem(request, newest)}." if newest else ""
        usable = [offer.version for offer in offers.drivers if not request.cards.driver_problem(offer.branch)]
        if (wanted := request.settings.driver) and usable and not any(versions.matches(one, wanted) for one in usable):
            why = f" dlbox_driver asks for {wanted}; the nearest is {versions.nearest(wanted, usable)}."
        raise request.none_offered(
            f"No driver on offer for {request.release.name} fits (offered: {seen or 'none'}).{why}"
        )
    for offer in sorted(fitting, key=lambda offer: _rank(machine, offer, present), reverse=True):
        yield _switch(machine, offers, replace(offer, reason=_reason(request, offer, present, problem)))


def installed(machine: Machine) -> DriverChoice | None:
    """The driver that is on the disk, in whatever state."""
    state = machine.driver
    module = state.next_kernel.module if state.next_kernel else None
    members = [package for package in machine.packages.values() if catalog.is_driver_package(package.name)]
    libraries = [p for p in members if re.fullmatch(r"libcuda1|libnvidia-compute(-\d+.*)?|libnvidia-.*-cuda1", p.name)]
    flavour = (module.flavour if module else None) or state.loaded_flavour or "proprietary"
    if state.runfile or (state.library and not libraries):
        return DriverChoice(state.library or state.on_disk or state.loaded or "0", flavour, "unmanaged")

    signed = False
    builders = []
    for package in members:
        for recipe in recipes(machine.os.id):
            presigned = "signed" in recipe and re.fullmatch(
                recipe["signed"].format(n=r"\d+(-server)?") + r"-(?!open|server).+", package.name
            )
            if presigned or re.fullmatch(recipe["module"], package.name):
                flavour, signed = recipe["flavour"], bool(presigned)
                builders.append(package)
    if not builders:
        return None  # libraries alone come with a distribution's toolkit, and drive nothing
    found = [versions.upstream(p.version) for p in libraries or builders if not p.name.startswith("linux-")]
    version = max(found, key=versions.key, default=state.on_disk or "0")
    from_nvidia = any(_NVIDIA_ONLY.fullmatch(p.name) for p in members) or any(p.from_nvidia for p in builders)
    return DriverChoice(version, flavour, "nvidia" if from_nvidia else "distro", signed=signed)


def _whole(machine: Machine, driver: DriverChoice) -> bool:
    """Whether the next boot will have this driver."""
    kernel = machine.driver.next_kernel
    module = kernel.module if kernel else None
    configured = all(p.configured for p in machine.packages.values() if catalog.is_driver_package(p.name))
    if kernel is None:
        return configured and machine.driver.loaded == driver.version
    return (
        configured
        and module is not None
        and (module.version, module.flavour) == (driver.version, driver.flavour)
        and machine.driver.library == driver.version
    )


def _check_settings(request: Request) -> None:
    settings, cards = request.settings, request.cards
    if settings.driver and (problem := cards.driver_problem(versions.major(settings.driver))):
        raise refuse_setting("driver", settings.driver, problem)
    if settings.driver_module and (problem := cards.flavour_problem(settings.driver_module)):
        raise refuse_setting("driver_module", f"the {settings.driver_module} module", problem)


def _problem(request: Request, driver: DriverChoice) -> str | None:
    settings = request.settings
    # The catalog knows branches only.
    wanted = settings.driver if "." in driver.version else (settings.driver or "").partition(".")[0] or None
    if not versions.matches(driver.version, wanted):
        return f"dlbox_driver asks for {settings.driver}"
    if settings.driver_module not in (None, driver.flavour):
        return f"dlbox_driver_module asks for the {settings.driver_module} module"
    if settings.driver_source not in (None, driver.source):
        return f"dlbox_driver_source asks for {settings.driver_source}"
    return request.cards.flavour_problem(driver.flavour) or request.cards.driver_problem(driver.branch)


def _rank(machine: Machine, offer: DriverChoice, present: DriverChoice | None) -> tuple[object, ...]:
    same = present is not None and (offer.branch, offer.flavour, offer.source) == (
        present.branch,
        present.flavour,
        present.source,
    )
    # After a release upgrade the old branch may live on under other names, which do not mix with the old ones.
    same = same and any(name.partition("=")[0] in machine.packages for name in offer.install)
    usual = "open" if offer.branch >= catalog.table("drivers")["open_by_default"] else "proprietary"
    return (
        same,  # mend what is there before moving
        same and present is not None and offer.version == present.version,
        offer.source == "distro",
        offer.branch,
        offer.flavour == usual,
        offer.signed,
        not any("-server" in package for package in offer.install),
        versions.key(offer.version),
    )


def _reason(request: Request, offer: DriverChoice, present: DriverChoice | None, problem: str | None) -> str:
    if present and not problem and offer.branch == present.branch:
        return "This branch is installed, but not whole: the next boot would have no working module."
    limit = request.cards.driver_problem(10_000)
    parts = [
        "dlbox_driver asks for it"
        if request.settings.driver
        else f"It is the newest from {SOURCES[offer.source]} that fits",
        limit,
        request.cards.flavour_problem("open" if offer.flavour == "proprietary" else "proprietary"),
        "its modules come pre-signed" if offer.signed else None,
        f"it replaces {present.version}, since {problem or 'the rest of the stack needs another'}" if present else None,
    ]
    return "; ".join(filter(None, parts)) + "."


def _switch(machine: Machine, offers: Offers, new: DriverChoice) -> DriverChoice:
    """Add to the transaction what becomes of each package of the old driver."""
    members = {name: p for name, p in machine.packages.items() if catalog.is_driver_package(name)}
    old = installed(machine)
    same_kind = old is not None and (old.branch, old.flavour, old.signed) == (
        new.branch,
        new.flavour,
        new.signed,
    )
    asked = {argument.partition("=")[0] for argument in new.install}
    stale = {old.version if old else None, machine.driver.library} - {new.version}
    install, remove = list(new.install), []
    for name, package in members.items():
        if name in asked or name in (
            "nvidia-modprobe",
            "nvidia-settings",
            "nvidia-persistenced",
            "libxnvctrl0",
        ):
            continue  # those four work with any driver
        if _SELECTORS.fullmatch(name) and not same_kind:
            remove.append(name)
        elif versions.upstream(package.version) in stale:
            if build := offers.build(new.source, name, new.version):
                install.append(build)
            else:
                remove.append(name)
    return replace(new, install=tuple(install), remove=tuple(remove))

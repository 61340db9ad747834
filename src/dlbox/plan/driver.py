"""Choose the driver: branch, module flavour and source."""

from collections.abc import Iterator
from dataclasses import replace

from dlbox import catalog, versions
from dlbox.catalog import support
from dlbox.catalog.support import Support
from dlbox.plan import driver_packages, fabric, kernels, presence, updates, vendors
from dlbox.plan.offers import with_kernels
from dlbox.plan.request import SOURCES, Request, refuse_setting
from dlbox.plan.stack import Conflict, DriverChoice
from dlbox.records.machine import Machine


def options(request: Request) -> Iterator[DriverChoice]:
    """Drivers that fit the cards and the settings, best first."""
    machine, settings = request.machine, request.settings
    present = driver_packages.installed(machine)
    if why := vendors.why_hands_off(machine, settings):
        yield _someone_elses(request, present, why)
        return
    _check_settings(request)
    if machine.driver.runfile and settings.replace_runfile:
        present = None
    problem = _problem(request, present) if present else None
    if present and present.source == "unmanaged":
        yield _unmanaged(machine, present, problem)
        return
    if present and not problem and presence.is_whole(machine, present):
        if settings.driver_updates:
            yield from _updates(request, present)
        yield replace(present, reason="It is installed and fits.")

    fitting = [offer for offer in request.offers().drivers if not _problem(request, offer)]
    fitting.sort(key=lambda offer: _rank(request, offer, present), reverse=True)
    rebuilt = [] if problem else list(_rebuilt(machine, present))
    if not (fitting or rebuilt):
        raise _none_fits(request)
    # Without the kernel's headers the module was never tried, so building it again comes first. With them it has
    # failed to compile, and a newer driver is the better hope.
    kernel = machine.driver.next_kernel
    for offer in [*fitting, *rebuilt] if kernel and kernel.headers else [*rebuilt, *fitting]:
        yield replace(_buildable(request, offer), reason=_reason(request, offer, present, problem))


def _someone_elses(request: Request, present: DriverChoice | None, why: str) -> DriverChoice:
    """Accept the installed driver, which dlbox must leave alone, or raise Conflict if it is missing or unfit."""
    is_by_choice = request.settings.driver is False
    way_out = ", or remove the setting." if is_by_choice else " with the vendor's own tools."
    if present is None:
        raise Conflict(f"{why}, and no NVIDIA driver is installed. Install one{way_out}")
    if problem := request.cards.flavour_problem(present.flavour) or request.cards.driver_problem(present.branch):
        raise Conflict(f"{why}, and driver {present.version} does not fit: {problem}. Install one that does{way_out}")
    if not versions.matches(present.version, request.settings.driver):
        raise refuse_setting("driver", request.settings.driver, f"the host has {present.version}, and {why}")
    return replace(present, hands_off=why, reason=f"It is installed, and is left alone, since {why}.")


def _unmanaged(machine: Machine, present: DriverChoice, problem: str | None) -> DriverChoice:
    """Accept a driver that no package owns, or raise Conflict if it will not do."""
    problem = problem or (None if machine.driver.loaded or machine.driver.on_disk else "it has no kernel module")
    if problem:
        raise Conflict(
            f"Driver {present.version} was not installed by apt, and {problem}. Packages laid over it would "
            "break both: remove it and run again. "
            "For a runfile, dlbox_replace_runfile = True runs nvidia-uninstall."
        )
    return replace(present, reason="It is installed and fits. No package owns it, so it is left alone.")


def _updates(request: Request, present: DriverChoice) -> Iterator[DriverChoice]:
    """The newest driver of the branch with the newest kernel. A retired branch gives way to its successor."""
    machine, offers = request.machine, request.offers()
    usable = [one for one in offers.drivers if one.flavour == present.flavour and not _problem(request, one)]
    waiting = [one for one in updates.waiting(machine, offers.archive, present) if one.offer.source in SOURCES]
    if successor := _successor(request, present):
        newer = [one for one in usable if versions.key(one.version) >= versions.key(present.version)]
        heirs = [one for one in newer if (one.source, one.branch) == ("distro", successor)]
        # A successor may have only the open module.
        heirs = heirs or [
            one
            for one in offers.drivers
            if (one.source, one.branch) == ("distro", successor) and not _problem(request, one)
        ]
        found = heirs or [one for one in newer if (one.source, one.branch) == ("nvidia", present.branch)]
        found.sort(key=lambda one: (one.signed == present.signed, _rank(request, one, present)))
        reason = f"dlbox_driver_updates asks for updates, and Ubuntu has retired branch {present.series}."
    else:
        found = [one for one in usable if one.kind == present.kind and waiting]
        found = [one for one in found if versions.key(one.version) >= versions.key(present.version)]
        found.sort(key=lambda one: versions.key(one.version))
        reason = f"dlbox_driver_updates takes {' and '.join(f'{one.part} {one.version}' for one in waiting)}."
    if not found and not present.signed and any(one.part == "kernel" for one in waiting):
        found = list(_rebuilt(machine, present))
    for offer in found[-1:]:
        moved = offer if offer.signed else with_kernels(offer, kernels.newest(machine, offers.archive))
        if not all(map(machine.has_exactly, moved.packages)):
            yield replace(moved, update=True, reason=reason)


def _successor(request: Request, present: DriverChoice | None) -> int | None:
    return request.offers().archive.successor(present.series) if present and present.source == "distro" else None


def _rebuilt(machine: Machine, present: DriverChoice | None) -> Iterator[DriverChoice]:
    """The installed driver with its module built again. That needs no download, and disturbs no job."""
    source = driver_packages.module_source(machine)
    if present and source and not present.signed and presence.libraries_whole(machine, present):
        yield replace(present, packages=(source,))


def _buildable(request: Request, offer: DriverChoice) -> DriverChoice:
    """
    The offer, with the newest kernel added if the next kernel's headers are neither installed nor on offer. An archive
    drops a kernel's headers in time, and the module cannot be built without them.
    """
    kernel, archive = request.machine.driver.next_kernel, request.offers().archive
    if offer.signed or not kernel or kernel.headers or archive.has(f"linux-headers-{kernel.release}"):
        return offer
    move = kernels.newest(request.machine, archive)
    return with_kernels(offer, move) if move.boots != kernel.release else offer


def _none_fits(request: Request) -> Conflict:
    offers, wanted = request.offers(), request.settings.driver
    seen = ", ".join(dict.fromkeys(f"{o.branch} {o.flavour}" for o in sorted(offers.drivers, key=lambda o: o.branch)))
    # Of a branch's two modules, the one that suits the cards shows what else is in the way.
    objection = request.cards.flavour_problem
    newest = max(offers.drivers, key=lambda offer: (offer.branch, not objection(offer.flavour)), default=None)
    why = f" Against the newest: {_problem(request, newest)}." if newest else ""
    usable = [offer.version for offer in offers.drivers if not request.cards.driver_problem(offer.branch)]
    if isinstance(wanted, str) and usable and not any(versions.matches(one, wanted) for one in usable):
        why = f" dlbox_driver asks for {wanted}; the nearest is {versions.nearest(wanted, usable)}."
    if isinstance(wanted, str) and (successor := offers.archive.successor(wanted[:3])):
        why += f" Ubuntu has retired {wanted[:3]} in favour of {successor}."
    return request.none_offered(f"No driver on offer for {request.release.name} fits (offered: {seen or 'none'}).{why}")


def _check_settings(request: Request) -> None:
    settings, cards = request.settings, request.cards
    if isinstance(settings.driver, str) and (problem := cards.driver_problem(versions.major(settings.driver))):
        raise refuse_setting("driver", settings.driver, problem)
    if settings.driver_module and (problem := cards.flavour_problem(settings.driver_module)):
        raise refuse_setting("driver_module", f"the {settings.driver_module} module", problem)


def _problem(request: Request, driver: DriverChoice) -> str | None:
    settings, wanted = request.settings, request.settings.driver
    if isinstance(wanted, str) and "." not in driver.version:
        wanted = wanted.partition(".")[0]  # the catalog knows branches only
    if not versions.matches(driver.version, wanted):
        return f"dlbox_driver asks for {settings.driver}"
    if settings.driver_module not in (None, driver.flavour):
        return f"dlbox_driver_module asks for the {settings.driver_module} module"
    if settings.driver_source not in (None, driver.source):
        return f"dlbox_driver_source asks for {settings.driver_source}"
    # No other module would help a card that the branch does not run.
    problem = request.cards.driver_problem(driver.branch) or request.cards.flavour_problem(driver.flavour)
    return problem or fabric.problem(request.machine, lambda: request.offers().archive, driver)


def _rank(request: Request, offer: DriverChoice, present: DriverChoice | None) -> tuple[object, ...]:
    """A key by which the best offer sorts highest. Earlier items count for more."""
    machine, old = request.machine, present or DriverChoice("0", "", "")
    alike = (offer.flavour, offer.source) == (old.flavour, old.source)
    # After a release upgrade the old branch may live on under other names, which do not mix with the old ones.
    same = alike and (offer.branch, offer.series) == (old.branch, old.series)
    needs_signature = machine.firmware.secure_boot and not machine.driver.dkms_key_enrolled
    usual = "open" if offer.branch >= catalog.table("drivers")["open_by_default"] else "proprietary"
    return (
        same,  # mend what is there before moving
        same and offer.signed == (old.signed or bool(needs_signature)),
        same and offer.version == old.version and offer.version != _failed_to_build(machine),
        alike and offer.branch == _successor(request, present),
        offer.source == "distro",
        _support(request, offer).is_promised,
        offer.branch,
        offer.flavour == usual,
        offer.signed,
        ("server" in offer.series) == ("server" in old.series),
        versions.key(offer.version),
    )


def _support(request: Request, offer: DriverChoice) -> Support:
    metapackages = (request.offers().archive.newest(f"nvidia-driver-{offer.series}{end}") for end in ("-open", ""))
    return support.of_branch(offer.branch, next((one.support for one in metapackages if one and one.support), ""))


def _failed_to_build(machine: Machine) -> str | None:
    """The version of the libraries, if the next kernel has its headers and still no module."""
    kernel = machine.driver.next_kernel
    return machine.driver.library if kernel and kernel.headers and not kernel.module else None


def _reason(request: Request, offer: DriverChoice, present: DriverChoice | None, problem: str | None) -> str:
    if present and not problem and offer.branch == present.branch:
        return "This branch is installed, but not whole: a package is broken, or the next boot would have no module."
    if present and not problem:
        problem = (
            "the rest of the stack needs another" if presence.is_whole(request.machine, present) else "it is not whole"
        )
    promise = _support(request, offer)
    if isinstance(request.settings.driver, str):
        why_chosen = "dlbox_driver asks for it"
    else:
        why_chosen = f"It is the newest from {SOURCES[offer.source]} that fits"
        if promise.is_promised:
            why_chosen += " and has support"
    parts = [
        why_chosen,
        f"branch {offer.branch}: {promise}",
        request.cards.driver_ceiling(),
        request.cards.flavour_problem("open" if offer.flavour == "proprietary" else "proprietary"),
        f"its modules come pre-signed, for kernel {offer.kernels[-1]}" if offer.signed else None,
        f"it replaces {present.version}, since {problem}" if present else None,
    ]
    return "; ".join(filter(None, parts)) + "."

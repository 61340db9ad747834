"""What an upgrade to another release of the OS would mean for a host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from dlbox import catalog, versions
from dlbox.catalog import OsRelease
from dlbox.plan import driver_packages, presence, vendors
from dlbox.plan.cards import Cards
from dlbox.plan.offers import Offers, from_catalog
from dlbox.plan.stack import Conflict, Stack
from dlbox.records.driver import DriverState
from dlbox.records.extras import DeadEnvironments
from dlbox.records.libraries import CudaState
from dlbox.records.machine import Machine
from dlbox.settings import Settings
from dlbox.text import several
from dlbox.unknown import Unknown


@dataclass(frozen=True)
class Rehearsal:
    stack: Stack | Conflict | None
    lost_cards: list[str]
    holds: list[str]
    # The files of the repositories that must be off for the upgrade.
    repositories: list[str]
    builds_tensorflow: bool
    # The shared venvs that a deploy would make again, and people's own that would die, as owner and folder.
    shared_venvs: list[str]
    environments: list[tuple[str, str]]
    remarks: list[str]

    def to_json(self) -> dict[str, Any]:
        plan: dict[str, Any] = self.stack.to_json() if self.stack else {"ok": True, "reasons": []}
        upgrade = {name: value for name, value in vars(self).items() if name not in ("stack", "remarks")}
        upgrade["environments"] = [{"owner": owner, "folder": folder} for owner, folder in self.environments]
        return plan | {"reasons": [*plan["reasons"], *self._in_words(), *self.remarks], "upgrade": upgrade}

    def _in_words(self) -> Iterator[str]:
        if self.lost_cards:
            yield f"That release has no driver for these cards: {', '.join(self.lost_cards)}."
        if held := " ".join(self.holds):
            yield f"Held packages stop the upgrade. If their holder agrees, run `sudo apt-mark unhold {held}`."
        if self.repositories:
            yield f"These repositories must be off during the upgrade: {', '.join(self.repositories)}."
        if self.shared_venvs:
            yield f"The next deploy makes these shared venvs again: {', '.join(self.shared_venvs)}."
        if isinstance(self.stack, Stack) and self.stack.tensorflow:
            yield "TensorFlow must be built again." if self.builds_tensorflow else "TensorFlow needs no build."
        for owner in dict.fromkeys(owner for owner, _ in self.environments):
            folders = several([folder for one, folder in self.environments if one == owner], 10)
            yield f"These environments of {owner}'s would die, until `dlbox-venv rebuild` is run on each: {folders}."


def rehearse(
    machine: Machine,
    settings: Settings,
    release: OsRelease,
    environments: DeadEnvironments | Unknown,
    ask_archives: Callable[[Machine], Offers | None],
    choose: Callable[[Machine, Offers], Stack],
    must_build: Callable[[Stack], bool],
    foreign_sources: list[str],
) -> Rehearsal:
    """
    Plan for a host as an upgrade to `release` would leave it.

    `ask_archives` gives what the upgraded host could get, if that can be asked. `choose` plans for a host, and
    `must_build` tells whether a stack's TensorFlow has yet to be built.
    """
    after = _upgraded(machine, release)
    asked = ask_archives(after) if machine.cards else None
    offers = asked or from_catalog(release, machine, settings)
    stack: Stack | Conflict | None = None
    try:
        if machine.cards:
            stack = choose(*_with_driver_moved(after, settings, offers))
    except Conflict as conflict:
        stack = conflict
    lacking = (
        [one for one in stack.frameworks if not presence.has_framework(after, one)] if isinstance(stack, Stack) else []
    )
    gone = f"/usr/bin/python{machine.default_python}" if _changes_python(machine, release) else None
    living = {} if isinstance(environments, Unknown) else environments.living
    unseen = [environments] if isinstance(environments, Unknown) else environments.unseen_homes
    remarks = [f"{one}, so more environments may die." for one in unseen]
    if machine.cards and not asked:
        remarks.append(
            "That release's archives were not asked, so its versions are those that dlbox's catalog expects."
        )
    if release.like:
        remarks.append(
            f"{release.name} is not in dlbox's catalog, so it is taken to be like {release.like}, with another Python."
        )
    elif (between := catalog.release_after(machine.os.name)) and between.name != release.name:
        remarks.append(f"An upgrade cannot skip a release, so the host must go to {between.name} first.")
    staying = (gone, f"/usr/bin/python{release.python}")
    if others := [
        folder for (_, folder), python in living.items() if python.startswith("/usr/bin/") and python not in staying
    ]:
        remarks.append(f"These run on other Pythons from apt, which the upgrade may remove too: {several(others, 10)}.")
    if vendor := vendors.owner(machine):
        remarks.append(f"{vendor} has an upgrade of its own, which may bring another driver.")
    return Rehearsal(
        stack,
        list(_lost_cards(machine, settings, offers)),
        sorted(name for name, one in machine.packages.items() if one.held),
        foreign_sources,
        isinstance(stack, Stack) and stack.tensorflow in lacking and must_build(stack),
        [one.title for one in lacking if one.name in machine.venvs],
        sorted(key for key, python in living.items() if python == gone),
        remarks,
    )


def _changes_python(machine: Machine, release: OsRelease) -> bool:
    return bool(release.like) or machine.default_python != release.python


def _upgraded(machine: Machine, release: OsRelease) -> Machine:
    """The host as the upgrade leaves it, but for its driver."""
    old = machine.default_python
    pythons = {version: path for version, path in machine.pythons.items() if version != old}
    pythons[release.python] = f"/usr/bin/python{release.python}"
    venvs = {
        name: replace(one, python=None) if one.python == old and _changes_python(machine, release) else one
        for name, one in machine.venvs.items()
    }
    return machine.edited(
        os=replace(machine.os, version=release.version, codename=release.codename),
        pythons=pythons,
        default_python=release.python,
        venvs=venvs,
        cuda=_toolkits_after(machine.cuda, release),
        other_packages={name: one for name, one in machine.other_packages.items() if name != "libc6"},
        driver=replace(machine.driver, default_gcc=None),
    )


def _with_driver_moved(machine: Machine, settings: Settings, offers: Offers) -> tuple[Machine, Offers]:
    """If the upgrade replaces the driver: the host without it, and the offers narrowed to the one that it brings."""
    present = driver_packages.installed(machine)
    if not present or present.source == "unmanaged" or vendors.why_hands_off(machine, settings):
        return machine, offers
    own = [one for one in offers.drivers if one.source == "distro"]
    if present.source == "nvidia":
        # Its packages stay, unless the new release has a later version under the same names.
        heirs = [one for one in own if one.series == present.series and versions.newer(one.version, present.version)]
        if not heirs:
            return machine, offers
    else:
        later = min((one.branch for one in own if one.branch >= present.branch), default=None)
        heirs = [one for one in own if one.branch == (offers.archive.successor(present.series) or later)]
    heirs = [one for one in heirs if one.flavour == present.flavour] or heirs
    cards, asked = Cards.of(machine, settings), settings.driver
    heirs = [one for one in heirs if not cards.driver_problem(one.branch)]
    heirs = [one for one in heirs if not isinstance(asked, str) or versions.major(asked) == one.branch]
    old_driver = {one.name for one in driver_packages.members(machine)}
    packages = {name: one for name, one in machine.packages.items() if name not in old_driver}
    without = machine.edited(driver=DriverState(), packages=packages, has_nvswitch=False)
    return without, replace(offers, drivers=heirs or offers.drivers)


def _toolkits_after(state: CudaState, release: OsRelease) -> CudaState:
    """The distribution's toolkit gives way to the new release's. The others stay."""
    version = release.distro_toolkit
    kept = (one for one in state.toolkits if one.path != "/usr" or version)
    toolkits = tuple(replace(one, version=str(version)) if one.path == "/usr" else one for one in kept)
    return replace(state, toolkits=toolkits)


def _lost_cards(machine: Machine, settings: Settings, offers: Offers) -> Iterator[str]:
    branches = {one.branch for one in offers.drivers}
    for gpu in machine.cards:
        try:
            card = Cards([gpu], settings)
        except Conflict:  # the plan says that it is unknown
            continue
        if all(map(card.driver_problem, branches)):
            yield str(gpu)

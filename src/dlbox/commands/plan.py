"""The stack that a host would get, or an imagined host with some cards."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from dlbox import catalog, settings
from dlbox.catalog import OsRelease
from dlbox.plan import choose
from dlbox.plan.stack import Conflict
from dlbox.plan.systems import refuse_derivative
from dlbox.records.driver import DriverState
from dlbox.records.hardware import Gpu
from dlbox.records.machine import Machine
from dlbox.records.system import Os
from dlbox.settings.read import suggest
from dlbox.steps.context import why_left_alone

if TYPE_CHECKING:
    from dlbox.session import Session


_ARM_DRIVER = "580"
_WATCHED = "It is only watched, so it gets none of this, and versions that it lacks are those of dlbox's catalog."


def for_host(session: "Session") -> dict[str, Any]:
    if not (stack := session.reader.stack()):
        return {"ok": True, "reasons": [why_left_alone(session.machine)]}
    plan = stack.to_json()
    return plan if session.settings.manage else plan | {"reasons": [*plan["reasons"], _WATCHED]}


def release_named(system: str) -> OsRelease:
    if release := catalog.find_os(system):
        return release
    names = [row.name for row in catalog.os_releases()]
    raise click.BadParameter(
        f"{system!r} is not one of {', '.join(names)}, or a later release.{suggest(system, names)}", param_hint="--os"
    )


def _imagined(release: OsRelease, gpus: list[Gpu]) -> Machine:
    if not any(catalog.is_chip_to_chip(gpu.pci_id) for gpu in gpus):
        return Machine(Os(release.family, release.version), tuple(gpus))
    # Such a machine comes with its vendor's driver.
    driver = DriverState(loaded=_ARM_DRIVER, loaded_flavour="open", library=_ARM_DRIVER)
    return Machine(Os(release.family, release.version, "arm64"), tuple(gpus), driver=driver)


def for_cards(names: tuple[str, ...], system: str, data: Mapping[str, Any]) -> dict[str, Any]:
    try:
        refuse_derivative(system)
    except Conflict as conflict:
        return conflict.to_json()
    release, gpus = release_named(system), []
    for name in names:
        pci_id = catalog.find_card(name)
        if pci_id is None:
            models = {model.removeprefix("GeForce ").upper() for model in catalog.models().values()}
            # A name that is merely close may be of another generation, so a number must be the same.
            numbers = re.findall(r"\d+", name)[:1]
            alike = sorted(model for model in models if re.findall(r"\d+", model)[:1] == numbers)
            hint = (
                f" Those with that number are: {', '.join(alike)}."
                if numbers and len(alike) > 1
                else suggest(name.upper(), alike or sorted(models))
            )
            raise click.BadParameter(
                f"No card is known as {name!r}.{hint} Any card can be given by its PCI id, such as 10de:2684.",
                param_hint="--gpu",
            )
        row = catalog.capability_of(pci_id)
        gpus.append(Gpu(None, pci_id, catalog.models().get(pci_id), compute_capability=row.cc if row else None))
    try:
        return choose(_imagined(release, gpus), settings.load(data)).to_json()
    except settings.SettingsError as error:
        raise click.UsageError(str(error)) from None
    except Conflict as conflict:
        return conflict.to_json()

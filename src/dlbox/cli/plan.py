"""`dlbox plan`: show the stack that a host, or a list of cards, would get."""

import json
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from dlbox.cli.options import fleet_options
from dlbox.text import printable

if TYPE_CHECKING:
    from dlbox.engine.session import Session


@click.command()
@click.argument("inventory", required=False)
@click.option("--gpu", "gpus", multiple=True, help='A card, by name or PCI id: "RTX 4090", 10de:1b06. Repeatable.')
@click.option("--os", "system", help="The OS that goes with --gpu.  [default: ubuntu24.04]")
@click.option("--cuda", help="Pin the CUDA version.")
@click.option("--cudnn", help="Pin the cuDNN version.")
@click.option("--tensorflow", help='Pin the TensorFlow version, or "no".')
@click.option("--torch", is_flag=False, flag_value="yes", help="Add PyTorch, optionally at a version.")
@click.option("--jax", is_flag=False, flag_value="yes", help="Add JAX, optionally at a version.")
@fleet_options
def plan(
    inventory: str | None,
    gpus: tuple[str, ...],
    system: str | None,
    limit: tuple[str, ...],
    data: dict[str, Any],
    as_json: bool,
    **pins: str | None,
) -> None:
    """Show the stack that each host in INVENTORY would get, or with --gpu an imagined one. Changes nothing."""
    if bool(inventory) == bool(gpus) or (inventory and system):
        raise click.UsageError("Give either an INVENTORY, or --gpu and optionally --os.")
    data |= {f"dlbox_{name}": value for name, value in pins.items() if value is not None}
    if inventory:
        from dlbox.cli.fleet import visit

        plans = visit(inventory, limit, data, _plan_host, lambda why: {"ok": False, "reasons": [why]})
        answer = {"ok": all(one["ok"] for one in plans.values()), "hosts": plans}
    else:
        answer = _plan_cards(gpus, system or "ubuntu24.04", data)
        plans = {f"{' + '.join(gpus)} on {system or 'ubuntu24.04'}": answer}
    if as_json:
        click.echo(json.dumps(answer, indent=2))
    else:
        for name, one in plans.items():
            click.secho(f"{name}{'' if one['ok'] else ': refused'}", bold=True, fg=None if one["ok"] else "red")
            for reason in one["reasons"]:
                click.echo(click.wrap_text(printable(reason), 110, initial_indent="  ", subsequent_indent="      "))
    sys.exit(0 if answer["ok"] else 1)


def _plan_host(session: "Session") -> dict[str, Any]:
    from dlbox.steps.context import why_left_alone

    stack = session.stack()
    return stack.to_json() if stack else {"ok": True, "reasons": [why_left_alone(session.machine)]}


def _plan_cards(names: tuple[str, ...], system: str, data: Mapping[str, Any]) -> dict[str, Any]:
    from dlbox import catalog, settings
    from dlbox.machine import Gpu, Machine, Os
    from dlbox.plan import choose
    from dlbox.plan.stack import Conflict
    from dlbox.plan.systems import refuse_derivative
    from dlbox.settings.read import suggest

    try:
        refuse_derivative(system)
    except Conflict as conflict:
        return conflict.to_json()
    release = catalog.find_os(system)
    if release is None:
        known = ", ".join(row.name for row in catalog.os_releases())
        raise click.BadParameter(f"{system!r} is not one of {known}.", param_hint="--os")
    gpus = []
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
        return choose(
            Machine(Os(release.family, release.name.removeprefix(release.family)), tuple(gpus)), settings.load(data)
        ).to_json()
    except settings.SettingsError as error:
        raise click.UsageError(str(error)) from None
    except Conflict as conflict:
        return conflict.to_json()

"""`dlbox plan`: show the stack that a host, or a list of cards, would get."""

import json
from dataclasses import replace
from functools import partial

import click

from dlbox.cli.runner import Runner, fleet_command
from dlbox.text import printable


@click.command()
@click.option("--gpu", "gpus", multiple=True, help='A card, by name or PCI id: "RTX 4090", 10de:1b06. Repeatable.')
@click.option(
    "--os", "system", help="Rehearse an upgrade to this OS. With --gpu, the imagined OS.  [default: ubuntu24.04]"
)
@click.option("--cuda", help="Pin the CUDA version.")
@click.option("--cudnn", help="Pin the cuDNN version.")
@click.option("--tensorflow", help='Pin the TensorFlow version, or "no".')
@click.option("--torch", is_flag=False, flag_value="yes", help="Add PyTorch, optionally at a version.")
@click.option("--jax", is_flag=False, flag_value="yes", help="Add JAX, optionally at a version.")
@partial(fleet_command, needs_inventory=False)
def plan(runner: Runner, gpus: tuple[str, ...], system: str | None, **pins: str | None) -> None:
    """Show the stack that each host in INVENTORY would get, or with --gpu an imagined one. Changes nothing."""
    if bool(runner.inventory) == bool(gpus):
        raise click.UsageError("Give either an INVENTORY or --gpu.")
    runner = replace(runner, data=runner.data | {f"dlbox_{name}": one for name, one in pins.items() if one is not None})
    fleet = runner.fleet() if runner.inventory else None
    from dlbox.commands.plan import for_cards, for_host, release_named

    if fleet:
        from dlbox.commands.rehearse import upgrade

        look = partial(upgrade, release=release_named(system)) if system is not None else for_host
        plans = fleet.visit(look, lambda why: {"ok": False, "reasons": [why]})
        runner.print_json(plans, ok=all(one["ok"] for one in plans.values()))
        if system is not None and not runner.as_json:
            click.echo(f"After an upgrade to {release_named(system).name}:")
    else:
        system = "ubuntu24.04" if system is None else system
        plans = {f"{' + '.join(gpus)} on {system}": (imagined := for_cards(gpus, system, runner.data))}
        if runner.as_json:
            click.echo(json.dumps(imagined, indent=2))
    for name, one in () if runner.as_json else plans.items():
        click.secho(f"{name}{'' if one['ok'] else ': refused'}", bold=True, fg=None if one["ok"] else "red")
        for reason in one["reasons"]:
            click.echo(click.wrap_text(printable(reason), 110, initial_indent="  ", subsequent_indent="      "))
    runner.finish(has_error=not all(one["ok"] for one in plans.values()))

"""`dlbox plan`: show the stack that a host, or a list of cards, would get."""

import json
from dataclasses import replace
from functools import partial

import click

from dlbox.cli import options
from dlbox.cli.runner import Runner, fleet_command
from dlbox.text import printable


@click.command()
@click.option("--gpu", "gpus", multiple=True, help='A card, by name or PCI id: "RTX 4090", 10de:1b06. Repeatable.')
@click.option(
    "--os", "system", help="Rehearse an upgrade to this OS. With --gpu, the imagined OS.  [default: ubuntu24.04]"
)
@click.option("--cuda", help="Pin the CUDA version.")
@click.option("--cudnn", help="Pin the cuDNN version.")
@options.frameworks
@fleet_command
def plan(runner: Runner, gpus: tuple[str, ...], system: str | None, **pins: str | None) -> None:
    """
    Show the stack that each host would get, or with --gpu an imagined one. Changes nothing.
    `--torch` and `--jax` add to TensorFlow. To leave that out, as `dlbox deploy --torch` does, add `--tensorflow no`.

    With `--gpu` there is no host to ask, so the candidates are those that dlbox's catalog lists. It then also answers
    for Ubuntu 14.04 to 18.04 and CUDA back to 7.5, where a deploy refuses.

    With hosts, `--os` rehearses an upgrade to that release of their own distribution, by its number or its codename. It
    asks that release's archives. For a watched host, or if they do not answer, it goes by the catalog and says so.

    The JSON is a plan for `--gpu`, and otherwise has `ok` and a plan for each host. A plan has `ok` and `reasons`, and
    where there is a stack, `compute_capabilities`, `driver` with its `branch` and `module`, `driver_source`, `cuda`,
    `host_compiler`, `cudnn`, `tensorflow`, `build`, `torch` and `jax`. TensorFlow has a `version`, and is `from` a
    `wheel`, `source` or `given`. A build has `compute_capabilities`, `bazel`, `compiler`, `cuda`, `cudnn` and `python`.

    A rehearsal adds `upgrade`, with the `lost_cards` for which there would be no driver, the `holds` and `repositories`
    in the way, the `shared_venvs` that would be made again, `builds_tensorflow`, and the `owner` and `folder` of the
    `environments` that would lose their Python.
    """
    if runner.inventory and gpus:
        raise click.UsageError("Give either an INVENTORY or --gpu.")
    given = {f"dlbox_{name}": one for name, one in (pins | runner.frameworks).items() if one is not None}
    runner = replace(runner, data=runner.data | given, frameworks={})
    fleet = None if gpus else runner.fleet()
    from dlbox.commands.plan import for_cards, for_host, release_named

    if fleet:
        from dlbox.commands.rehearse import upgrade

        release = None if system is None else release_named(system)
        look = partial(upgrade, release=release) if release else for_host
        plans = fleet.visit(look, lambda why: {"ok": False, "reasons": [why]})
        runner.print_json(plans, ok=all(one["ok"] for one in plans.values()))
        if release and not runner.as_json:
            click.echo(f"After an upgrade to {release.name}:")
    else:
        system = "ubuntu24.04" if system is None else system
        plans = {f"{' + '.join(gpus)} on {system}": (imagined := for_cards(gpus, system, runner.data))}
        if runner.as_json:
            click.echo(json.dumps(imagined, indent=2))
    for name, one in () if runner.as_json else plans.items():
        click.secho(f"{name}{'' if one['ok'] else ': refused'}", bold=True, fg=None if one["ok"] else "red")
        for reason in one["reasons"]:
            # A command must stay on one line, so that it can be copied.
            text = printable(runner.commands.completed(reason, name))
            click.echo(f"  {text}" if "`" in text else click.wrap_text(text, 110, "  ", "      "))
    runner.finish(has_error=not all(one["ok"] for one in plans.values()))

"""dlbox-venv, with which any user makes an environment of their own, or checks one."""

import json
from collections.abc import Iterator

from dlbox import catalog, paths, programs, versions
from dlbox.checks import environments
from dlbox.configuration.marks import owned_script
from dlbox.plan import presence, wheels
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Stack
from dlbox.records.reads import Reads
from dlbox.remote.script import Script, in_turn
from dlbox.resources import Action, File, Later
from dlbox.steps import installers
from dlbox.steps.context import Context, Declared, cuda_step

_SHARED_NVCC = "point PyTorch's venv at the nvcc that matches it"


def program(host: Context, branch: int) -> bytes:
    """dlbox-venv for this host's cards and that driver. Everyone can read it, so it has no URL with a password."""
    settings, cards = host.settings, host.machine.cards
    places = {"home": paths.HOME, "leases": paths.LEASES, "libraries": paths.TOOL_LIBRARIES, "tools": installers.PLACES}
    mirrors = {
        "pip_index": installers.public(settings.pip_index),
        "torch_mirror": installers.public(settings.torch_mirror) or catalog.table("frameworks")["torch_index"],
        "conda_channel": installers.public(settings.conda_channel) or "conda-forge",
        "proxy": installers.public(settings.proxy),
    }
    table = wheels.table(Cards.of(host.machine, settings) if cards else None, branch)
    return programs.user_command(places | {"default_toolkit": paths.CUDA} | mirrors | table)


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    script = Script("change/open-folder", folder=paths.LEASES)
    yield Action("leases", f"make {paths.LEASES}", script, due=paths.LEASES not in host.machine.links)
    yield from installers.for_everyone(host)
    yield File(paths.USER_COMMAND, program(host, stack.driver.branch), 0o755)
    # A script's first line would set its arguments.
    text = Script("installed/dead-environments").text.partition("\n")[2]
    yield File(paths.DEAD_ENVIRONMENTS, owned_script(text), 0o755)
    yield from _shared_nvcc(host, stack)
    # The search takes seconds, so only a run that has something to mend pays for it.
    if host.coming:
        yield from environments.judge(host.lookups.dead_environments())


def _shared_nvcc(host: Context, stack: Stack) -> Iterator[Declared]:
    """Point PyTorch's shared venv at a toolkit of its own major version, so that it can compile extensions."""
    venv, choice = host.machine.venvs.get("torch"), stack.torch
    if not (choice and choice.cuda):
        return
    matching = [one for one in stack.toolkits if versions.major(one.version) == versions.major(choice.cuda)]
    if not any(presence.has_toolkit(host.machine, one) or host.expects("toolkit") for one in matching):
        return
    if not (venv and presence.has_framework(host.machine, choice)) or host.expects("toolkit"):
        yield Later(_SHARED_NVCC)
        return
    record = host.machine.files.get(f"{venv.path}/cuda.json")
    variables = json.loads(record.text)["variables"] if record else {}
    home = variables.get("CUDA_HOME", "")
    has_nvcc = home.startswith(paths.CUDA) and f"{home}/bin/nvcc" in host.machine.links
    is_done = has_nvcc and variables.get("TORCH_CUDA_ARCH_LIST") == ";".join(stack.capabilities)
    files = (
        f"{venv.path}/{name}"
        for name in ("cuda.json", "bin/activate", f"lib/python{venv.python}/site-packages/dlbox-cuda.pth")
    )
    script = in_turn(Script("change/watch", *files), Script("change/shared-nvcc", venv=venv.path))
    yield Action("shared-nvcc", _SHARED_NVCC, script, due=not is_done, once=True)


_READS = installers.READS | Reads(
    files=(paths.USER_COMMAND, paths.DEAD_ENVIRONMENTS, f"{paths.VENVS}/torch-*/cuda.json"),
    links=(paths.LEASES, f"{paths.CUDA}*/bin/nvcc"),
)
STEP = cuda_step("frameworks", "frameworks", _declare, reads=_READS)

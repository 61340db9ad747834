"""`dlbox bench`: run the benchmark now."""

import math

import click

from dlbox.cli.runner import Runner, fleet_command, tell


@click.command()
@click.option("--soak", type=click.FloatRange(0, 1440), default=0, metavar="MINUTES", help="Hold the load this long.")
@click.option("--program", "programs", multiple=True, help="Also run this CUDA program of the host's. Repeatable.")
@fleet_command
def bench(runner: Runner, soak: float, programs: tuple[str, ...]) -> None:
    """
    Measure and judge every idle GPU. Exits 1 unless every card passed.
    It runs as the user who logs in, in a login shell, and needs only Python 3.8 on the host. It opens no context on a
    busy card, sizes itself to the free memory, and changes no setting. Vendor code runs in child processes, with 2
    minutes for a measurement and 16 for a `--program`.

    - **Memory.** At least 90% of the free memory is written with a pattern in which no two words are alike, read back,
      inverted and read again. A GB10 shares the host's memory, so there it takes at most a quarter. The rate is that of
      a device copy of up to 2 GiB, against 2 x memory clock x bus width.
    - **Products.** cuBLAS multiplies normally distributed matrices of up to 8192 square in FP32, TF32, FP16 and BF16,
      and 24 elements are checked in double precision. The peak is multiprocessors x operations per clock x rated clock,
      with GeForce's halved tensor rate.
    - **Copies.** Pinned memory goes each way, against the narrowest link to the CPU, and then between every pair of
      cards. Every byte is compared on the card, outside the timing. With several cards and NCCL in a venv, one
      all-reduce is compared whole.
    - **Load.** Products run on all cards at once, each compared bit for bit with the first, while temperature, power,
      clocks and throttling are read. `--soak` holds that load, and repeats the memory check every minute.
    - **Software.** It checks one cuDNN convolution, and a small kernel from the host's nvcc. Each framework trains a
      small convolutional net for 40 steps, whose loss must fall on the GPU. TensorFlow also takes a step through XLA,
      and PyTorch, from Volta on, one through `torch.compile`.
    - **Native code.** Whatever fails with JIT off, and fills an empty JIT cache, depends on PTX and starts slowly.

    A rate is the best median of a few short bursts. The box's total is sustained, so it is lower on a card that reaches
    its power cap. A rate whose peak is unknown is not judged. A card under 85% of its last result, or of identical
    cards, gets a warning.

    | Rate, as a share of the peak | Warning below | Error below |
    |---|---|---|
    | Products | 50% | 35% |
    | Products, when only the card's default power cap holds it | 25% | 20% |
    | Memory | 60% | 45% |
    | Copies | 45% | 20% |

    In the JSON, a host has `verdict`, `reason`, `findings` and `result`.
    """
    if math.isnan(soak):
        raise click.BadParameter("It must be a number of minutes.", param_hint="--soak")
    fleet = runner.managed_fleet()
    from dlbox.commands.bench import Measured, compared, measure
    from dlbox.report import terminal

    hosts = compared(fleet.visit(lambda session: measure(session, soak, programs, tell), Measured.unreachable))
    console = terminal.console()
    for name, one in () if runner.as_json else hosts.items():
        console.print(
            terminal.text(f"{name}: {one.verdict}", "bold" if one.verdict.status == "verified" else "bold red")
        )
        if one.machine and one.result:
            console.print(terminal.benchmark_table(one.machine))
        terminal.print_findings(
            console, (runner.commands.completed_finding(each, name) for each in one.verdict.findings)
        )
    runner.print_json({name: one.to_json() for name, one in hosts.items()})
    runner.finish(has_error=not all(one.has_passed for one in hosts.values()))

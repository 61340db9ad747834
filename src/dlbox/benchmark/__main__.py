"""python3 -m dlbox.benchmark: measure this machine's GPUs, and print or save the result as JSON."""

import argparse
import json
from pathlib import Path

from dlbox.benchmark.run import Benchmark


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m dlbox.benchmark", description=__doc__)
    add = parser.add_argument
    add("--framework", action="append", nargs=2, default=[], metavar=("NAME", "PYTHON"))
    add("--program", action="append", default=[], help="a CUDA program to run, and to check for native code")
    add("--soak", type=float, default=0, metavar="MINUTES")
    add("--no-cudnn", action="store_true")
    add("--time-limit", type=float, default=120, metavar="SECONDS", help="for each measurement")
    add("--cuda-home", default="/usr/local/cuda")
    add("--stack", type=json.loads, default={}, help="JSON to record with the result")
    add("--run", help="a name to record with the result")
    add("--output", type=Path, metavar="FILE", help="instead of standard output")
    options = parser.parse_args()

    text = json.dumps(Benchmark(options).measure())
    if options.output:
        options.output.write_text(text + "\n")
    else:
        print(text)


if __name__ == "__main__":
    main()

"""
On a machine with a GPU: `dlbox-venv check` on a large environment, against importing its frameworks alone.
Run it as: python benchmarks/check_environment.py ENVIRONMENT [THE_DLBOX_VENV_COMMAND]
"""

import statistics
import subprocess
import sys
import time

RUNS = 5


def timed(*command):
    start = time.monotonic()
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.monotonic() - start, said


def main(environment, program="dlbox-venv"):
    floor = (f"{environment}/bin/python", "-c", "import torch; torch.ones(1, device='cuda').item()")
    pairs = [(timed(program, "check", environment), timed(*floor)) for _ in range(RUNS)]
    check, bare = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    print(pairs[0][0][1])
    print(f"check {check:.1f} s, PyTorch's first tensor {bare:.1f} s, ratio {check / bare:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

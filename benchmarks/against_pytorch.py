"""
On a machine with an idle GPU: `dlbox bench` beside a PyTorch script for the rates alone, in alternating runs.
Each is timed as a whole command. Run it as root, with a Python that has torch and dlbox:

    python benchmarks/against_pytorch.py
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = 5
NAMES = ("fp32", "tf32", "fp16", "bf16", "memory", "to_device", "to_host")


def pytorch_rates():
    import torch

    def burst(work, times):
        events = [torch.cuda.Event(enable_timing=True) for _ in range(times + 1)]
        events[0].record()
        for event in events[1:]:
            work()
            event.record()
        torch.cuda.synchronize()
        return [events[i].elapsed_time(events[i + 1]) / 1000 for i in range(times)]

    def seconds(work, bursts=3):
        """As dlbox times itself: the best median of a few rested bursts."""
        times, medians = max(3, min(20, int(0.02 / burst(work, 2)[-1]))), []
        for _ in range(bursts):
            time.sleep(0.04)
            medians.append(statistics.median(burst(work, times)))
        return min(medians)

    def product(name, dtype):
        torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
        a, b = (torch.randn(8192, 8192, device="cuda", dtype=dtype) for _ in range(2))
        # PyTorch gets the better of the two layouts.
        best = min(seconds(lambda: a @ b.T), seconds(lambda: a @ b))
        return 2 * 8192**3 / best / 1e12

    def copy(target, source, passes=1):
        return passes * source.nbytes / seconds(lambda: target.copy_(source, non_blocking=True), bursts=6) / 1e9

    types = {"bf16": torch.bfloat16, "fp16": torch.float16, "tf32": torch.float32, "fp32": torch.float32}
    rates = {name: product(name, dtype) for name, dtype in types.items()}
    large, host = torch.randn(2**29, device="cuda"), torch.randn(2**26).pin_memory()
    rates["memory"] = copy(torch.empty_like(large), large, passes=2)
    return rates | {"to_device": copy(large[: 2**26], host), "to_host": copy(host, large[: 2**26])}


def timed(*command):
    time.sleep(2)  # each starts on a rested card
    start = time.monotonic()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return json.loads(output), time.monotonic() - start


def main():
    ours, theirs = [], []
    for _ in range(RUNS):
        report, seconds = timed(Path(sys.executable).with_name("dlbox"), "bench", "@local", "--json")
        card = report["hosts"]["@local"]["result"]["gpus"][0]
        assert report["hosts"]["@local"]["verdict"] == "verified", report
        ours.append({name: card["tests"][name]["rate"] for name in NAMES} | {"seconds": seconds})
        rates, seconds = timed(sys.executable, __file__, "pytorch")
        theirs.append(rates | {"seconds": seconds})
    print(f"{card['name']}\n{'':10} {'dlbox':>8} {'PyTorch':>8} {'ratio':>6} {'spread':>7} {'PyTorch spread':>15}")
    for name in (*NAMES, "seconds"):
        columns = [[run[name] for run in runs] for runs in (ours, theirs)]
        mine, other = map(statistics.median, columns)
        spreads = [(max(column) - min(column)) / statistics.median(column) for column in columns]
        print(f"{name:10} {mine:8.1f} {other:8.1f} {mine / other:6.3f} {spreads[0]:7.1%} {spreads[1]:15.1%}")


if __name__ == "__main__":
    print(json.dumps(pytorch_rates())) if sys.argv[1:] == ["pytorch"] else main()

"""The benchmark program by itself, with the pretend GPU of standins/card.c."""

import ast
import json
import os
import subprocess
import sys

import pytest

from dlbox.records.results import Result
from shared import ROOT
from standins import build, tensorflow


def test_it_is_python_3_8():
    sources = list((ROOT / "src/dlbox/benchmark").glob("*.py"))
    assert sources and all(ast.parse(path.read_text(), feature_version=(3, 8)) for path in sources)


def test_a_hang_costs_one_card_and_leaves_no_process(tmp_path):
    for soname in ("libcuda.so.1", "libnvidia-ml.so.1", "libcublas.so.12", "libcudnn.so.9"):
        (tmp_path / soname).write_bytes(build.card(soname))
    (tmp_path / "hang").write_text("1")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "STANDIN_CARD": str(tmp_path)}
    program = [sys.executable, "-m", "dlbox.benchmark", "--time-limit", "8", "--cuda-home", tmp_path]
    cards = Result.of(json.loads(subprocess.run(program, env=environment, capture_output=True, check=True).stdout)).gpus

    assert "it hung, and was stopped after 8 s" in cards[1]["fp32"].failed
    assert [card["fp32"].rate for card in cards] == [pytest.approx(8, 0.01), None, *[pytest.approx(8, 0.01)] * 2]
    assert subprocess.run(["pgrep", "-f", f"benchmark.worker {tmp_path}"]).returncode == 1


def test_the_scan_assembles_for_the_oldest_card_that_a_plan_accepts(sandbox_state, tmp_path):
    """ptxas holds each instruction to the file's own target, whichever card it is asked to assemble for."""
    scan = ROOT / "src/dlbox/benchmark/scan.ptx"
    assert "\n.target sm_30\n" in scan.read_text()
    ptxas = f"{tensorflow.toolchain()}/srv/toolchain/bin/ptxas"
    subprocess.run([ptxas, "-arch=sm_50", scan, "-o", tmp_path / "scan.cubin"], check=True)


def test_a_card_that_shares_the_hosts_memory_leaves_most_of_it_alone(tmp_path):
    for soname in ("libcuda.so.1", "libnvidia-ml.so.1", "libcublas.so.12", "libcudnn.so.9"):
        (tmp_path / soname).write_bytes(build.card(soname))
    (tmp_path / "integrated").write_text("0123")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "STANDIN_CARD": str(tmp_path)}
    program = [sys.executable, "-m", "dlbox.benchmark", "--cuda-home", tmp_path]
    card = Result.of(json.loads(subprocess.run(program, env=environment, capture_output=True, check=True).stdout)).gpus[
        0
    ]
    assert 0 < card["memory_check"].checked_bytes <= 600000 // 4 and card["fp32"].rate

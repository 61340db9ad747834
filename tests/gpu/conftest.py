"""
Tests for a disposable machine with a real GPU, a working driver, and NVIDIA's CUDA and cuDNN debs. They are run
from a venv that has PyTorch and JAX as well as dlbox.
"""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

_JOB = """
import sys, torch
a = torch.randn(4096, 4096, device="cuda")
(a @ a).sum().item()
held = torch.empty(int(float(sys.argv[1]) * torch.cuda.mem_get_info()[0]), dtype=torch.uint8, device="cuda")
print(flush=True)
while True:
    (a @ a).sum().item()
"""


@pytest.fixture(scope="session", autouse=True)
def disposable():
    if os.environ.get("DLBOX_THIS_MACHINE_IS_DISPOSABLE") != "yes":
        pytest.fail("These tests change the machine that they run on. Set DLBOX_THIS_MACHINE_IS_DISPOSABLE=yes.")


@pytest.fixture
def job():
    """Starts a PyTorch job that keeps the card at full load, and holds that share of its free memory."""
    with ExitStack() as stack:

        def start(share=0.1):
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", _JOB, str(share)], stdout=subprocess.PIPE)
            )
            stack.callback(process.kill)
            assert process.stdout.readline()
            return process

        yield start


def pytest_collection_modifyitems(items):
    """Run test_flipped_bits.py last: it opens the card in pytest's own process, which counts as a job from then on."""
    items.sort(key=lambda item: item.path.name == "test_flipped_bits.py")

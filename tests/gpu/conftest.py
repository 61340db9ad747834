"""Tests for a disposable machine with a real GPU, a working driver, and NVIDIA's CUDA and cuDNN debs."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def disposable():
    if os.environ.get("DLBOX_THIS_MACHINE_IS_DISPOSABLE") != "yes":
        pytest.fail("These tests change the machine that they run on. Set DLBOX_THIS_MACHINE_IS_DISPOSABLE=yes.")

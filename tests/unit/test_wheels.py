"""Which requirements of a project are refused before anything is resolved."""

import pytest

from dlbox import settings
from dlbox.plan import jax, wheels
from dlbox.plan.cards import Cards
from dlbox.plan.stack import Conflict
from dlbox.records.hardware import Gpu


def cards(capability):
    return Cards([Gpu(None, None, "card", compute_capability=capability)], settings.load({}))


@pytest.mark.parametrize(
    ("capability", "requirement", "is_refused"),
    [
        ("6.1", "torch==2.9.1+cu130", True),
        ("6.1", "Torch == 2.8.0+cu129", True),
        ("6.1", "torch==2.6.0+cu126", False),
        ("6.1", "torch==2.16.0+cpu", False),
        ("12.0", "torch==2.5.1+cu121", True),
        ("12.0", "torch==1.12.1+cu113", True),
        ("12.0", "torch==2.8.0+cu129", False),
        ("8.9", "torch==1.12.1+cu113", False),
        ("5.2", "tensorflow[and_cuda]", False),
        ("5.2", "tensorflow[and-cuda]<2.17", False),
        ("5.2", "tensorflow[and-cuda]~=2.16.1", False),
        ("5.2", "tensorflow[and-cuda]>=2.18", True),
        ("12.0", "tensorflow[and-cuda]", True),
        ("6.1", "jax[k8s,cuda13]>=0.8", True),
        ("6.1", "jax[cuda13]; sys_platform == 'darwin'", False),
        ("6.1", "./vendor/tool", False),
    ],
)
def test_a_requirement(capability, requirement, is_refused):
    assert bool(wheels.objection(cards(capability), 580, requirement)) == is_refused


@pytest.mark.parametrize(("python", "without", "first"), [("3.13", "0.4.33", "0.4.34"), ("3.14", "0.7.0", "0.7.1")])
def test_a_python_that_came_partway_through_a_series_of_jax(python, without, first):
    assert jax.fitting(cards("8.9"), 580, python, first).version == first
    with pytest.raises(Conflict, match=f"None is for Python {python}"):
        jax.fitting(cards("8.9"), 580, python, without)

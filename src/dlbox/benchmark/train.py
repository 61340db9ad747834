"""
Train a small convolutional net on generated MNIST-shaped data, and print what it took. It is run by a
framework's own Python, as a script: python train.py tensorflow|torch|jax
"""

from __future__ import annotations

import json
import math
import os
import statistics
import sys
import time
from typing import Any, Callable, Optional, Tuple

STARTED = time.monotonic()
_BATCH, _STEPS, _CPU_STEPS, _RATE = 256, 40, 5, 0.05

# One training step. It gives the loss, which makes it wait for the device.
Step = Callable[[], float]
# A framework's version, whether it sees a GPU, what makes a step for the GPU or the CPU, and a step that goes through
# its compiler, where that is not the usual way and can work on this card.
Framework = Tuple[str, bool, Callable[[bool], Step], Optional[Step]]


def _data() -> tuple[Any, Any]:
    """Each class is one random picture, seen through noise."""
    import numpy

    generator = numpy.random.default_rng(0)
    labels = generator.integers(0, 10, _BATCH)
    pictures = generator.normal(size=(10, 28, 28))[labels] + 0.5 * generator.normal(size=(_BATCH, 28, 28))
    return pictures.astype("float32"), labels


def _tensorflow() -> Framework:
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    tf.config.set_soft_device_placement(False)  # an operation with no GPU kernel must fail, not move

    def build(on_gpu: bool, **options: bool) -> Step:
        device = "/GPU:0" if on_gpu else "/CPU:0"
        tf.random.set_seed(0)
        with tf.device(device):
            pictures, labels = _data()
            x, y = tf.constant(pictures[..., None]), tf.one_hot(labels, 10)
            shapes = {(5, 5, 1, 32): 25, (5, 5, 32, 64): 800, (1024, 128): 1024, (128, 10): 128}
            weights = [tf.Variable(tf.random.normal(shape, stddev=(3 * n) ** -0.5)) for shape, n in shapes.items()]

        def train() -> Any:
            with tf.device(device):
                with tf.GradientTape() as tape:
                    hidden = x
                    for kernel in weights[:2]:
                        hidden = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(hidden, kernel, 1, "VALID")), 2, 2, "VALID")
                    logits = tf.nn.relu(tf.reshape(hidden, (_BATCH, -1)) @ weights[2]) @ weights[3]
                    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(y, logits))
                for weight, gradient in zip(weights, tape.gradient(loss, weights)):
                    weight.assign_sub(_RATE * gradient)
                return loss

        compiled = tf.function(train, autograph=False, **options)
        return lambda: float(compiled())

    # Keras trains through XLA.
    has_xla = tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 5)
    return tf.__version__, bool(gpus), build, (lambda: build(bool(gpus), jit_compile=True)()) if has_xla else None


def _torch() -> Framework:
    import torch
    from torch import nn

    def build(on_gpu: bool) -> Step:
        device = "cuda" if on_gpu else "cpu"
        torch.manual_seed(0)
        pictures, labels = _data()
        x, y = torch.from_numpy(pictures[:, None]).to(device), torch.from_numpy(labels).to(device)
        layers = [nn.Conv2d(1, 32, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 64, 5), nn.ReLU(), nn.MaxPool2d(2)]
        net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 10)).to(device)

        def train() -> float:
            net.zero_grad()
            loss = nn.functional.cross_entropy(net(x), y)
            loss.backward()
            with torch.no_grad():
                for weight in net.parameters():
                    weight -= _RATE * weight.grad
            return float(loss.item())

        return train

    def compiled() -> float:
        def function(x: Any) -> Any:
            return torch.bmm(x, x).relu().add(1).mean()

        x = torch.ones(4, 16, 16, device="cuda" if has_gpu else "cpu")
        result = float(torch.compile(function)(x))
        assert abs(result - 17) < 0.01, f"torch.compile gave a wrong result, {result}"
        return result

    from torch import _dynamo

    has_gpu = torch.cuda.is_available()
    # Triton, which it compiles with, starts at Volta.
    can_compile = _dynamo.is_dynamo_supported() and (not has_gpu or torch.cuda.get_device_capability() >= (7, 0))
    return str(torch.__version__), has_gpu, build, compiled if can_compile else None


def _jax() -> Framework:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    def loss_of(weights: Any, x: Any, y: Any) -> Any:
        for kernel in weights[:2]:
            x = jax.nn.relu(jax.lax.conv(x, kernel, (1, 1), "VALID"))
            x = x.reshape(*x.shape[:2], x.shape[2] // 2, 2, -1, 2).max((3, 5))
        logits = jax.nn.relu(x.reshape(_BATCH, -1) @ weights[2]) @ weights[3]
        return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(y, 10)).sum(1).mean()

    def descend(weights: Any, x: Any, y: Any) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(weights, x, y)
        return loss, [weight - _RATE * gradient for weight, gradient in zip(weights, gradients)]

    def build(on_gpu: bool) -> Step:
        import numpy

        generator, (pictures, labels), compiled = numpy.random.default_rng(0), _data(), jax.jit(descend)
        shapes = {(32, 1, 5, 5): 25, (64, 32, 5, 5): 800, (1024, 128): 1024, (128, 10): 128}
        drawn = [generator.normal(0, (3 * n) ** -0.5, shape).astype("float32") for shape, n in shapes.items()]
        weights, x, y = jax.device_put((drawn, pictures[:, None], labels), jax.devices("gpu" if on_gpu else "cpu")[0])

        def train() -> float:
            loss, weights[:] = compiled(weights, x, y)
            return float(loss)

        return train

    return jax.__version__, jax.default_backend() == "gpu", build, None


def _timed(step: Step, count: int) -> tuple[list[float], list[float]]:
    seconds, losses = [], []
    for _ in range(count):
        start = time.monotonic()
        losses.append(step())
        seconds.append(time.monotonic() - start)
    return seconds, losses


def main(framework: str) -> None:
    version, has_gpu, build, compiled = {"tensorflow": _tensorflow, "torch": _torch, "jax": _jax}[framework]()
    step = build(has_gpu)
    startup = time.monotonic() - STARTED
    seconds, losses = _timed(step, _STEPS)
    on_cpu = _timed(build(False), _CPU_STEPS)[0] if has_gpu else seconds
    result = {
        "version": version,
        "device": "gpu" if has_gpu else "cpu",
        "startup": startup,
        "first_step": seconds[0],
        "steady_step": statistics.median(seconds[1:]),
        "cpu_step": statistics.median(on_cpu[1:]),
        "compiled_step": _timed(compiled, 1)[0][0] if compiled else None,
        # JSON has no NaN.
        "first_loss": losses[0] if math.isfinite(losses[0]) else None,
        "last_loss": losses[-1] if math.isfinite(losses[-1]) else None,
    }
    print(f"\ndlbox {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    # This folder's modules, such as cuda.py, must not hide the packages of the same names.
    del sys.path[0]
    main(sys.argv[1])

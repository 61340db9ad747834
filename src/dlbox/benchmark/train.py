"""
Train a small convolutional net on generated MNIST-shaped data, and print what it took. It is run by a
framework's own Python, as a script: python train.py tensorflow|torch
"""

from __future__ import annotations

import json
import math
import statistics
import sys
import time
from typing import Any, Callable

STARTED = time.monotonic()
_BATCH, _STEPS, _CPU_STEPS, _RATE = 256, 40, 5, 0.05

# One training step. It gives the loss, which makes it wait for the device.
Step = Callable[[], float]


def _data() -> tuple[Any, Any]:
    """Each class is one random picture, seen through noise."""
    import numpy

    generator = numpy.random.default_rng(0)
    labels = generator.integers(0, 10, _BATCH)
    pictures = generator.normal(size=(10, 28, 28))[labels] + 0.5 * generator.normal(size=(_BATCH, 28, 28))
    return pictures.astype("float32"), labels


def _tensorflow() -> tuple[str, bool, Callable[[bool], Step]]:
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    tf.config.set_soft_device_placement(False)  # an operation with no GPU kernel must fail, not move

    def build(on_gpu: bool) -> Step:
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

        compiled = tf.function(train, autograph=False)
        return lambda: float(compiled())

    return tf.__version__, bool(gpus), build


def _torch() -> tuple[str, bool, Callable[[bool], Step]]:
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

    return str(torch.__version__), torch.cuda.is_available(), build


def _timed(step: Step, count: int) -> tuple[list[float], list[float]]:
    seconds, losses = [], []
    for _ in range(count):
        start = time.monotonic()
        losses.append(step())
        seconds.append(time.monotonic() - start)
    return seconds, losses


def main(framework: str) -> None:
    version, has_gpu, build = {"tensorflow": _tensorflow, "torch": _torch}[framework]()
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
        # JSON has no NaN.
        "first_loss": losses[0] if math.isfinite(losses[0]) else None,
        "last_loss": losses[-1] if math.isfinite(losses[-1]) else None,
    }
    print(f"\ndlbox {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    # This folder's modules, such as cuda.py, must not hide the packages of the same names.
    del sys.path[0]
    main(sys.argv[1])

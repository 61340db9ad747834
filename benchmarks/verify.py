"""Prove on the GPUs that the stack works, at full speed: pyinfra inventory.py benchmarks/verify.py"""

from dlbox.deploys import benchmark

benchmark()

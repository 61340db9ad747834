"""Add NVIDIA's CUDA repository: pyinfra inventory.py deploys/cuda_repo.py"""

from dlbox.deploys import cuda_repo

cuda_repo()

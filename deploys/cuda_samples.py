"""Build NVIDIA's samples in ~/cuda-samples: pyinfra inventory.py deploys/cuda_samples.py"""

from dlbox.project import Project

project = Project("cuda-samples")
project.toolkit()
project.activation()
project.cuda_samples()

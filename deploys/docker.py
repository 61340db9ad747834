"""Set up Docker and the NVIDIA Container Toolkit: pyinfra inventory.py deploys/docker.py"""

from dlbox.deploys import docker

docker()

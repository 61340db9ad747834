"""Let the loader and login shells find CUDA: pyinfra inventory.py deploys/loader.py"""

from dlbox.deploys import loader

loader()

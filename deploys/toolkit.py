"""Install the CUDA toolkit: pyinfra inventory.py deploys/toolkit.py"""

from dlbox.deploys import toolkit

toolkit()

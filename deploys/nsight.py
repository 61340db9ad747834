"""Install Nsight Compute: pyinfra inventory.py deploys/nsight.py"""

from dlbox.deploys import nsight

nsight()

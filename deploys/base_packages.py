"""Install everyday packages, and upgrade if asked: pyinfra inventory.py deploys/base_packages.py"""

from dlbox.deploys import base_packages

base_packages()

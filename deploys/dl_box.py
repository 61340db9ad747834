"""Provision every host, end to end: pyinfra inventory.py deploys/dl_box.py"""

from dlbox.deploys import dl_box

dl_box()

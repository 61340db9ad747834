"""Remove dlbox's pins, and leave the stack working: pyinfra inventory.py deploys/unmanage.py"""

from dlbox.deploys import unmanage

unmanage()

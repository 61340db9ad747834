"""Reverse each host's last run, or the one in dlbox_undo_run: pyinfra inventory.py deploys/undo.py"""

from dlbox.deploys import undo

undo()

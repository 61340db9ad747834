"""Format a blank disk and mount it: pyinfra inventory.py deploys/data_drive.py"""

from dlbox.deploys import data_drive

data_drive()

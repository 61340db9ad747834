"""This machine itself. Look before you leap: pyinfra --dry inventories/local.py deploys/dl_box.py"""

workstations = ["@local"]

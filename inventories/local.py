"""This machine itself. To see what it would get: pyinfra --dry inventories/local.py deploys/dl_box.py"""

workstations = ["@local"]

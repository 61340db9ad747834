"""With dlbox_reboot on, reboot the hosts that need it: pyinfra inventory.py deploys/reboot.py"""

from dlbox.deploys import reboot

reboot()

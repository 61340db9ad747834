"""Switch to the right NVIDIA driver: pyinfra inventory.py deploys/driver.py"""

from dlbox.deploys import driver

driver()

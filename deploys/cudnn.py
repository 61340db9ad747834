"""Install cuDNN and link it into the toolkit: pyinfra inventory.py deploys/cudnn.py"""

from dlbox.deploys import cudnn

cudnn()

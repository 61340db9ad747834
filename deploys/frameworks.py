"""Install TensorFlow and, if asked, PyTorch: pyinfra inventory.py deploys/frameworks.py"""

from dlbox.deploys import frameworks

frameworks()

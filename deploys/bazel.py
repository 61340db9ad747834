"""Install Bazel: pyinfra inventory.py deploys/bazel.py"""

from dlbox.deploys import bazel

bazel()

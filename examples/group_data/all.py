"""
Settings for every host. A file here that is named after a group, such as training.py, holds that group's.

None is required: dlbox chooses a stack that suits each host's cards, and keeps one that already works. Put versions
in quotes. docs/reference/settings.md, in dlbox's repository, lists every key.
"""

from dlbox.connections import use_safe_defaults as _use_safe_defaults

# As in config.py, which pyinfra reads only if it is run in this folder.
_use_safe_defaults()

# Frameworks, each True, False or a version. Only TensorFlow is on by default.
# dlbox_tensorflow = False
# dlbox_torch = True
# dlbox_jax = True

# The toolkit behind /usr/local/cuda, and the driver's branch.
# dlbox_cuda = "12.8"
# dlbox_driver = 580

# Whether a deploy may reboot an idle host to load its new driver.
# dlbox_reboot = True

# Docker with GPU support, and any other packages.
# dlbox_docker = True
# dlbox_packages = ["tmux", "htop"]

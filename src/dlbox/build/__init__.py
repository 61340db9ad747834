"""One build of TensorFlow for many hosts: choosing the host that builds, following it, and collecting its wheel."""

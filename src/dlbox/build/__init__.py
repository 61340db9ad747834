"""One build of TensorFlow for many hosts: which host builds, following it, and the store of its wheels."""

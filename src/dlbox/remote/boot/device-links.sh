#!/bin/sh
# systemd takes a device away from a container at each reload, unless /dev/char has a link to it.
nvidia-ctk system create-dev-char-symlinks --create-all --load-kernel-modules

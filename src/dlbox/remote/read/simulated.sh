#!/bin/sh
# Whether this is a sandbox host.
[ -e /sys/simulated ] && echo yes

#!/bin/sh
# The release and its architecture.
echo "ARCH=$(dpkg --print-architecture)"; cat /etc/os-release

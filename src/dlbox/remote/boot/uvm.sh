#!/bin/sh
# Load nvidia_uvm and make the device files, which a user's program cannot do without the setuid nvidia-modprobe.
[ -e /dev/nvidiactl ] || nvidia-smi -L || true
modprobe nvidia_uvm
major=$(awk '$2 == "nvidia-uvm" { print $1 }' /proc/devices)
[ -e /dev/nvidia-uvm ] || mknod -m 666 /dev/nvidia-uvm c "$major" 0
[ -e /dev/nvidia-uvm-tools ] || mknod -m 666 /dev/nvidia-uvm-tools c "$major" 1

#!/bin/sh
# The same from lspci, where sysfs has no link data.
set -- /sys/bus/pci/devices/*/max_link_width; [ -e "$1" ] || timeout 20 lspci -Dvvnn

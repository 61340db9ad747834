#!/bin/sh
# The PCI devices as lspci describes them, only where sysfs has no link data.
# It fails where there is no PCI tree at all, as in some containers.
set -- /sys/bus/pci/devices/*/max_link_width
[ -e "$1" ] || lspci -Dvvnn

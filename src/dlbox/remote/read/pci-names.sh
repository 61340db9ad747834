#!/bin/sh
# The host's names for its NVIDIA cards. Each starts with the name of the chip.
ids=''
for device in /sys/bus/pci/devices/*; do
    read -r vendor <"$device/vendor" && [ "$vendor" = 0x10de ] && read -r id <"$device/device" && ids="$ids|${id#0x}"
done
[ -z "$ids" ] || search -E "^	(${ids#|})  (G[KMPVAHBR]|TU|AD)[0-9]" /usr/share/misc/pci.ids

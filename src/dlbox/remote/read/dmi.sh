#!/bin/sh
# The firmware's and the board's names, from sysfs.
for name in bios_vendor bios_version bios_date board_vendor board_name product_name; do
    value=; read -r value </sys/class/dmi/id/$name; printf '%s\t%s\n' $name "$value"
done

#!/bin/sh
# The cards and the driver that X's settings name, and those that the host has.
[ -e /usr/lib/xorg/Xorg ] || [ -e /usr/libexec/Xorg ] || exit 0
for file in /etc/X11/xorg.conf /etc/X11/xorg.conf.d/*.conf; do [ ! -f "$file" ] || set -- "$@" "$file"; done
[ $# != 0 ] || exit 0
search -aiHE '^\s*((end)?section|busid|driver)\b' "$@"
for device in /sys/bus/pci/devices/*; do
    read -r class <"$device/class" && case $class in 0x03*) printf 'device\t%s\n' "${device##*/}" ;; esac
done
for file in /usr/lib*/xorg/modules/drivers/nvidia_drv.so /usr/lib/*/nvidia/xorg/nvidia_drv.so; do
    [ ! -e "$file" ] || echo has-driver
done

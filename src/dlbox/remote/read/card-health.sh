#!/bin/sh
# Each card's first five BARs, and the first two bytes of its configuration space.
# A card that has left the bus reads as all ones, while sysfs still shows what it was.
set --
for card in /sys/bus/pci/devices/*; do
    read -r vendor <"$card/vendor"; read -r class <"$card/class"
    case $vendor$class in 0x10de0x030*) ;; *) continue ;; esac
    printf 'bars\t%s\t' "${card##*/}"
    for _ in 0 1 2 3 4; do read -r start _ && printf '%s ' "$start"; done <"$card/resource"
    echo; set -- "$@" "$card/config"
done
[ $# = 0 ] || must head -vc 2 "$@"

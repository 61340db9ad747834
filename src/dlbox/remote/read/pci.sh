#!/bin/sh
# Each GPU and NVMe drive, and every port above it.
for link in /sys/bus/pci/devices/*; do
    [ -e "$link/class" ] || continue
    class=''
    read -r class <"$link/class" && read -r vendor <"$link/vendor" || [ -n "$class" ] || exit
    case $vendor$class in 0x10de0x0300*|0x10de0x0302*|*0x010802) ;; *) continue ;; esac
    cd -P "$link" || continue
    while [ -e class ]; do
        driver='' here=$PWD
        if cd -P driver; then driver=${PWD##*/}; cd "$here" || break; fi
        printf '%s\t%s' "$PWD" "$driver"
        for file in class vendor device current_link_width max_link_width current_link_speed max_link_speed; do
            value=; read -r value <$file; printf '\t%s' "$value"
        done
        echo; cd ..
    done
done

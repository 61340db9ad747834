#!/bin/sh
# Each card and the bridges above it: their error counters and IOMMU group, and with several cards, each bridge's
# extended configuration, which holds its ACS control.
set --
for device in /sys/bus/pci/devices/*; do
    read -r vendor <"$device/vendor"; read -r class <"$device/class"
    case $vendor$class in
        0x10de0x030*) set -- "$@" "$device" ;;
        # Below that id, NVIDIA's bridges are old chipsets.
        0x10de0x0680*) read -r id <"$device/device" && [ $((id)) -ge $((0x1ac0)) ] && echo nvswitch ;;
    esac
done
for device; do
    cd -P "$device" || continue
    while [ -e class ]; do
        corrected=0 uncorrected=0 iommu='' config=''
        for file in aer_dev_correctable aer_dev_nonfatal aer_dev_fatal; do
            while read -r name count; do
                case $name in TOTAL_ERR_COR) corrected=$count ;; TOTAL_ERR_*) uncorrected=$((uncorrected + count)) ;; esac
            done <$file
        done
        read -r iommu <iommu_group/type
        if [ $# -gt 1 ] && [ -n "$iommu" ] && [ "${PWD##*/}" != "${device##*/}" ]; then config=$(must base64 -w 0 config); fi
        printf '%s\t%s\t%s\t%s\t%s\n' "${PWD##*/}" "$corrected" $uncorrected "$iommu" "$config"
        cd ..
    done
done

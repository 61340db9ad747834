#!/bin/sh
# What is on a disk, where it is mounted, and what is in the folder that it is to be mounted on. No cache is trusted.
disk=$1 folder=$2
. lib/blank.sh
lsblk -nrpo NAME,TYPE "$disk" | while read -r device kind; do
    printf '%s\t%s\t%s' "$device" "$kind" "$(blank "$device" && echo blank)"
    for tag in TYPE UUID PART_ENTRY_NAME; do printf '\t%s' "$(blkid -p -o value -s $tag "$device")"; done
    printf '\t%s\n' "$(findmnt -rno TARGET -S "$device" | tr '\n' ' ')"
done
if mountpoint -q "$folder" || [ -n "$(find -H "$folder" -mindepth 1 -print -quit)" ]; then echo in-use; fi

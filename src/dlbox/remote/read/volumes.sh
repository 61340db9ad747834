#!/bin/sh
# What is on a disk and where it is mounted; where a folder really is, what it holds, and what /etc/fstab mounts
# there. No cache is trusted.
disk=$1 folder=$(realpath -m "$2")
. lib/blank.sh
lsblk -nrpo NAME,TYPE "$disk" | while read -r device kind; do
    printf 'volume\t%s\t%s\t%s' "$device" "$kind" "$(blank "$device" && echo blank)"
    for tag in TYPE UUID PART_ENTRY_NAME LABEL PART_ENTRY_UUID; do
        printf '\t%s' "$(blkid -p -o value -s $tag "$device")"
    done
    printf '\t%s\n' "$(findmnt -rno TARGET -S "$device" | tr '\n' ' ')"
done
printf 'folder\t%s\n' "$folder"
if mountpoint -q "$folder" || [ -n "$(find "$folder" -mindepth 1 -print -quit)" ]; then echo in-use; fi
awk '$1 !~ /^#/ && $2 ~ /^\// { print $1, $2 }' "$DL_FSTAB" | while read -r source target; do
    [ "$(timeout 5 realpath -m "$target")" = "$folder" ] || continue
    case $source in /*) device=$(realpath -m "$source") ;; *) device=$source ;; esac
    printf 'listed\t%s\t%s\n' "$source" "$device"
done

#!/bin/sh
# What is on a disk and where it is mounted; where a folder really is and what it holds; what /etc/fstab mounts; and
# where services keep their files. No cache is trusted.
: "${disk?}" "${folder?}"
folder=$(must realpath -m "$folder")
. lib/blank.sh
. lib/dockerd.sh
. lib/unescaped.sh
[ ! -e "$disk" ] || must lsblk -nrpo NAME,TYPE "$disk" | while read -r device kind; do
    printf 'volume\t%s\t%s\t%s' "$device" "$kind" "$(blank "$device" && echo blank)"
    for tag in TYPE UUID PART_ENTRY_NAME LABEL PART_ENTRY_UUID; do
        printf '\t%s' "$(blkid -p -o value -s $tag "$device" || [ $? = 2 ] || failed 'blkid could not read the disk')"
    done
    printf '\t%s\n' "$(must lsblk -dnro MOUNTPOINT "$device") $(findmnt -rno TARGET -S "$device" | tr '\n' ' ')"
done
printf 'folder\t%s\n' "$folder"
if [ -e "$folder" ] && { mountpoint -q "$folder" || [ -n "$(must find "$folder" -mindepth 1 -print -quit)" ]; }; then
    echo in-use
fi
# fstab writes a space as \040.
search -v '^[[:space:]]*#' "$DL_FSTAB" | must awk '$2 ~ /^\// { print $1, $2, $4 }' | while read -r source target options; do
    device=$(unescaped "$source") target=$(unescaped "$target")
    case $device in /*) device=$(timeout 5 realpath -m "$device") ;; esac
    printf 'listed\t%s\t%s\t%s\t%s\n' "$source" "$device" "$(timeout 5 realpath -m "$target" || echo "$target")" "$options"
done

# Where the engines of containers keep their files.
keeps() { read -r place; printf 'service\t%s\t%s\n' "$1" "$(timeout 5 realpath -m "${place:-/var/lib/$1}")"; }
{
    sed -nE 's/.*"(data-root|graph)"[[:space:]]*:[[:space:]]*"([^"]*)".*/\2/p' "$DL_DOCKER_CONF"
    dockerd_settings | sed -nE 's/.*[ ="](--data-root|--graph|-g)[= ]+"?([^ "]+).*/\2/p'
} | keeps docker
sed -nE "/^[[:space:]]*\[/q; s/^[[:space:]]*root *= *[\"']([^\"']*).*/\1/p" /etc/containerd/config.toml | keeps containerd

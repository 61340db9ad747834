#!/bin/sh
# Format a disk's one partition, after making it if asked. It looks again at the last moment, and sfdisk and mkfs
# also refuse a device that anything has open for itself.
: "${disk?}" "${label?}" "${partition?}"
disk=$(realpath -e "$disk")
. lib/blank.sh
if [ -n "$partition" ]; then
    blank "$disk" || { echo "error: $disk is no longer blank"; exit 1; }
    printf 'label: gpt\nname=%s, type=L\n' "$label" | sfdisk --wipe never --wipe-partitions never "$disk"
fi
partx -u "$disk" || true
for _ in $(seq 50); do
    part=$(lsblk -nrpo NAME "$disk" | sed -n 2p)
    [ ! -b "$part" ] || break
    sleep 0.2
done
blank "$part" || { echo "error: the new partition of $disk is missing, or not blank"; exit 1; }
mkfs.ext4 -q -m 0 -L data "$part"
# Everyone may make a folder there, as in /tmp.
debugfs -w -R 'set_inode_field / mode 041777' "$part"

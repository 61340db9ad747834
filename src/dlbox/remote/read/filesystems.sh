#!/bin/sh
# The size, the room and the inodes of each local disk that can be written to. A file server is not asked: it may hang.
. lib/unescaped.sh
seen=' '
while read -r device place kind options _; do
    case $options in ro | ro,*) continue ;; esac
    case $place in /boot | /boot/* | /run/* | /snap/* | /var/snap/* | /var/lib/docker/* | /var/lib/kubelet/*) continue ;; esac
    case $kind:$place in
        ext[234]:* | xfs:* | btrfs:* | zfs:* | f2fs:* | ntfs3:* | exfat:* | overlay:/) ;;
        tmpfs:/tmp | tmpfs:/dev/shm | tmpfs:/home* | tmpfs:/data* | tmpfs:/scratch*) ;;
        *) continue ;;
    esac
    case $place in *\\*) place=$(unescaped "$place") ;; esac
    # One disk may be mounted in many places.
    [ "$kind" != tmpfs ] || device=$place
    case $seen in *" $device "*) continue ;; esac
    [ -d "$place" ] || continue
    seen="$seen$device "
    set -- "$@" "$place"
done </proc/self/mounts || exit
[ $# = 0 ] || must df -k --output=size,avail,itotal,iavail,target "$@"
